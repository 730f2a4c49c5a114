"""The text of a pull request, from what the agent said and what tasksync saw."""

import re
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from tasksync.runner.pull_request import body
from tasksync.runner.pull_request.body import Proposal
from tasksync.runner.pull_request.facts import FINDING_LIMIT, Facts, is_warned

CHECKED = Facts("a" * 40, "main", "b" * 40, at=1, check="make test")


def test_work_that_nothing_checked_is_warned_of():
    unchecked = CHECKED._replace(check="")
    assert is_warned(unchecked) and not is_warned(CHECKED)
    assert "**Warning.** No check is set" in body.body_of(1, "", unchecked)


def test_the_check_stays_text():
    text = body.body_of(1, "", CHECKED._replace(check="echo `id` @octocat\n<b>``x</b> fixes #2"))
    (shown,) = re.findall("The check passed.*", MarkdownIt().render(text))
    assert re.fullmatch(r"[^<]*<code>echo `id` [^<@]*``x[^<]*issue #2</code></li>", shown)


@pytest.mark.parametrize(
    "order",
    ["[skip ci]", "[CI SKIP]", "[no ci]", "[skip actions]", "[actions skip]", "***NO_CI***"],
)
def test_no_title_or_message_turns_ci_off(order):
    words = order.strip("[]*")
    assert body.title_of(SimpleNamespace(title=f"[ui] Fix {order}")) == f"[ui] Fix ({words})"
    message = body.skipping_no_ci(f"Fix {order}\n\n\nskip-checks: true")
    assert message == f"Fix ({words})\n\n\nskip checks: true"


def test_ignored_files_are_named_and_make_no_draft():
    facts = CHECKED._replace(ignored=("app/lib/helper.py",))
    assert "`app/lib/helper.py`, which git ignores" in body.body_of(1, "", facts)
    assert not is_warned(facts)


def test_proposed_tasks_appear_in_full_and_as_harmless_as_the_description():
    story = "Keep the rows. " * 500 + "The end."
    tasks = [Proposal("Store it", f"{story}\n```\nopen"), Proposal("Ask @team", "Fixes #9", (1,))]
    for text in (body.body_of(1, "Done.", CHECKED, tasks), body.answer("Done.", "", [], tasks)):
        assert f"#### 1. Store it\n\n{story}\n```\nopen\n```\n" in text
        assert "team (after 1)\n\nFixes issue #9" in text and "@" not in text
    assert body.proposals([]) == ""


def test_however_much_there_is_to_say_the_body_fits_and_tasksyncs_section_stays_whole():
    many = CHECKED._replace(review="findings", findings=("x" * FINDING_LIMIT,) * 20)
    story = "A long story.\n" * 6000
    tasks = [Proposal(f"Task {number}", story[:20_000]) for number in range(3)]
    section = body.body_of(1, "", many).partition("### What tasksync saw")[2]
    whole = body.body_of(1, story, many, tasks)
    for text in (whole, body.with_facts(body.body_of(1, story, CHECKED), many)):
        assert 60_000 < len(text) <= 65_536 and text.endswith(section)
    assert all(task.subject in whole for task in tasks)
