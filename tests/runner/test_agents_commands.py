"""`done`, `ask`, `release` and `show`, as the agent of a run types them."""

URL = "https://github.com/acme/widgets/issues/1"
SECRET = "ghp_" + "a1B2" * 9
BAD_INPUT = {
    "done 2": (2, "for #1 alone"),
    "show 2": (1, "no issue with the label"),
    "show two": (2, "Type its number"),
    "release two": (2, "for #1 alone"),
    "ask https://github.com/acme/other/issues/1 Why": (2, "for #1 alone"),
    "done 1 --duplicate-of 1": (2, "Name another"),
    "done 1 --duplicate-of that": (2, "Name another"),
    "done 1 --duplicate-of https://github.com/acme/other/issues/2": (2, "Name another"),
    "done 1 --duplicate-of 2 --reason not-planned": (2, "one reason"),
    "ask 1 ' '": (2, "question is empty"),
    f"ask 1 'Is {SECRET} right?'": (1, "secret"),
    f"done 1 --title {SECRET}": (1, "secret"),
    "start 1": (2, "Use `show`, `done` or `ask`"),
}


def recorded(commands):
    """A script that keeps each command's output and exit code."""
    return "\n".join(
        f'tasksync {command} > "$SHARED/out-{at}" 2>&1; echo "exit $?" >> "$SHARED/out-{at}"'
        for at, command in enumerate(commands)
    )


def test_bad_input_is_explained_and_changes_nothing(team, issue):
    team.first.open(labels=[])
    good = [f"show {URL}/#top --json", "done '#1' --title 'Make it blue'"]
    team.script(1, f"touch blue\n{recorded([*good, *BAD_INPUT])}")
    assert team.run(TASKSYNC_VERIFY="test -e blue") == {1: "delivered"}
    for at, (command, (code, words)) in enumerate(BAD_INPUT.items(), len(good)):
        said = team.read(f"out-{at}")
        assert said.endswith(f"exit {code}\n") and words in said and SECRET not in said, command
    assert team.prs()[0].title == "Make it blue" and not issue.comments
    assert "Make it blue" in team.read("out-0") and team.read("out-0").endswith("exit 0\n")
    # The check has not run yet, which must not read as a failure.
    assert team.read("out-1") == (
        "#1: task 1 is completed.\n"
        "When you end your turn, `tasksync run` checks the work and delivers it.\nexit 0\n"
    )


def test_release_takes_a_completion_back(team, issue):
    team.script(1, "touch blue; tasksync done 1; tasksync release 1")
    assert team.run(code=1) == {1: "failed"} and not team.prs()


def test_a_command_that_outlives_its_job_says_so(desk, tmp_path):
    ran = desk.run("done", 1, cold=True, TASKSYNC_JOB=str(tmp_path / "gone"))
    assert ran.code == 2 and "unset TASKSYNC_JOB" in ran.err
