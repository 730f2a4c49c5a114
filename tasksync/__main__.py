"""The command. `hook` skips the CLI, whose imports would cost every prompt a tenth of a second."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and not {"--help", "-h"} & set(arguments):
        from tasksync.events.entry import run_hook

        run_hook(arguments[1:])
    else:
        from tasksync.cli.app import run_command
        from tasksync.system.surroundings import settle_program_search

        settle_program_search()
        run_command()


if __name__ == "__main__":
    main()
