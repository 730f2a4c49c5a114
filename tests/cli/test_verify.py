import re
import shutil

import pytest

from tests.support.desk import NOTHING
from tests.support.workshop import Workshop


@pytest.fixture
def shop(desk, unhurried):
    return Workshop(desk).furnish()


def test_once_it_is_set_only_its_pass_on_the_final_tree_closes(shop, desk):
    (desk.project / ".tasksync.toml").write_text('verify = "make test | cat"')
    issue = shop.begin()
    desk.cli("verify")
    shop.write("broken")
    assert "`tasksync verify` has not passed" in shop.finish().user
    assert "failed with exit code 2" in desk.cli("verify", code=1).err
    desk.cli("push")
    assert issue.state == "OPEN"

    shop.write()
    assert "Run `tasksync verify` alone" in desk.cli("verify", "--", "true", code=2).err
    desk.stop()
    assert issue.state == "OPEN"
    (below := desk.project / "below").mkdir()
    assert desk.other(desk.session, below).cli("verify", "--json").json["passed"]
    shop.sh("git add . && git commit -qm Work && git push -q")
    desk.stop()
    assert issue.state == "CLOSED"


def test_another_check_is_no_proof_and_no_hook_runs_it(shop, desk):
    ran = desk.home / "ran"
    desk.env |= {"TASKSYNC_VERIFY": f"touch {ran}", "TASKSYNC_DISCIPLINE": "enforce"}
    issue = shop.begin()
    shop.write()
    shop.bash("make test")
    assert "`tasksync verify` has not passed" in shop.finish().refusal
    desk.stop(stop_hook_active=True)
    desk.end()
    desk.run("sync", "--all", TASKSYNC_VERIFY=None, TASKSYNC_DISCIPLINE=None)
    assert (issue.state, ran.exists()) == ("OPEN", False)


def test_the_skill_does_not_allow_it_and_the_rule_asks_for_a_keyword(desk):
    desk.cli("install")
    skill = (desk.config / "skills/issues/SKILL.md").read_text()
    (allowed,) = (row for row in skill.splitlines() if row.startswith("allowed-tools:"))
    assert "verify" not in allowed and "tasksync *" not in allowed
    assert "Fixes #N" in (desk.config / "rules/tasksync.md").read_text()


def test_any_command_is_a_check_where_it_is_not_set(shop, desk):
    desk.env["TASKSYNC_DISCIPLINE"] = "enforce"
    assert "tasksync verify -- make test" in desk.cli("verify", code=2).err
    issue, check = shop.begin(), ("verify", "--", "grep", "-q", "version = 2", "app.py")
    shop.write()
    desk.cli(*check, code=1)
    assert "failed" in shop.finish().refusal
    shop.write("version = 2")
    desk.cli(*check)
    shop.sh("git commit -qam Work && git push -q")
    assert (desk.stop().refusal, issue.state) == ("", "CLOSED")


def test_an_edit_while_it_runs_is_not_proven_and_a_report_does_no_harm(shop, desk):
    desk.settings('verify = "echo version = 2 > app.py; echo $$ > report.xml"')
    issue = shop.begin()
    assert "no proof. Run it again" in desk.cli("verify").err
    shop.finish()
    assert issue.state == "OPEN"
    assert "no proof" not in desk.cli("verify").err
    shop.sh("git commit -qam Work && git push -q && rm report.xml")
    desk.stop()
    assert issue.state == "CLOSED"


def test_an_edit_to_a_newly_added_file_while_it_runs_is_not_proven(shop, desk):
    desk.settings('verify = "echo version = 2 > new.py"')
    issue = shop.begin()
    shop.write(name="new.py")
    shop.sh("git add new.py")
    assert "new.py changed while it ran" in desk.cli("verify").err
    shop.finish()
    assert issue.state == "OPEN"


def test_its_output_stays_out_of_the_json(shop, desk):
    ran = desk.cli("verify", "--json", "--", "echo noise; exit 7", code=1)
    assert (ran.json["passed"], ran.json["exit_code"], ran.err) == (False, 7, "noise\n")


def test_it_works_outside_a_repository(shop, desk):
    shutil.rmtree(desk.project / ".git")
    desk.settings('verify = "make test"')
    issue = shop.begin()
    shop.finish()
    assert issue.state == "OPEN"
    desk.cli("verify")
    assert (desk.stop(), issue.state, issue.comments) == (NOTHING, "CLOSED", [])


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_recorded_failure_holds_with_no_setting_until_it_passes(shop, desk, when):
    issue = shop.begin()
    shop.commit(text="broken", push=True)
    if when == "after":
        shop.update(1, "completed")
    desk.cli("verify", "--", "make", "test", code=1)
    desk.cli("verify", "--", "make", "lint")
    assert "`make test` failed" in shop.finish().user
    desk.run("sync", "--all")
    assert issue.state == "OPEN"
    shop.commit(push=True)
    desk.cli("verify", "--", "make", "test")
    desk.stop()
    assert issue.state == "CLOSED"
    assert "Passed on the final tree: `make test`\n" in issue.comments[0]


def test_once_it_is_set_an_edit_to_prose_makes_a_pass_stale(shop, desk):
    desk.settings('verify = "make test"')
    issue = shop.begin()
    shop.commit()
    desk.cli("verify")
    shop.commit(name="prompt.md", push=True)
    assert "`tasksync verify` has not passed" in shop.finish().user
    desk.cli("verify")
    desk.stop()
    assert issue.state == "CLOSED"


def test_an_edit_to_prose_while_it_runs_is_not_proven(shop, desk):
    shop.commit(name="prompt.md")
    assert "prompt.md changed while it ran" in desk.cli("verify", "--", "date >>prompt.md").err


def test_a_receipt_says_the_final_tree_only_of_exactly_that_tree(shop, desk):
    issue = shop.begin()
    shop.commit()
    desk.cli("verify", "--", "make", "test")
    shop.commit(name="README.md", push=True)
    desk.cli("verify", "--", "make", "lint")
    shop.finish()
    assert "- Passed on the final tree: `make lint`\n" in issue.comments[0]
    assert "- Passed before a change to prose alone: `make test`\n" in issue.comments[0]


def test_backticks_and_a_name_in_the_setting_stay_text_in_the_receipt(shop, desk):
    desk.settings('verify = "true `true` @maintainer"')
    issue = shop.begin()
    shop.commit(push=True)
    desk.cli("verify")
    shop.finish()
    assert re.search("`` ?true `true` .maintainer ?``", issue.comments[0])
