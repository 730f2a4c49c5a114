from tests.real_claude.test_discipline import ENFORCE
from tests.real_claude.test_round_trip import bash, create, update
from tests.support.claude_rig import Text, ToolUse


def test_the_third_file_asks_for_a_task_and_a_piped_pass_counts(claude, desk, model):
    desk.git("remote", "remove", "origin")
    (desk.project / "Makefile").write_text("test:\n\t@echo 12 passed in 0.10s\n")

    def write(name):
        return ToolUse("Write", {"file_path": str(desk.project / f"{name}.py"), "content": "x = 1"})

    rest = (
        create("The rest"),
        write("d"),
        bash("make test 2>&1 | tail -5"),
        update(1, "completed"),
    )
    model.script(*map(write, "abc"), *rest, Text("Done."), Text("Sent back."))
    claude(install=ENFORCE).run_print("work")
    told = ["3 files changed" in turn.new_text for turn in model.turns()]
    assert told == [False] * 3 + [True] + [False] * 4
