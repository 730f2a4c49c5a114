"""Which steps a checklist gives, and what they are called."""

import pytest

from tasksync.text.checklist import Step, unticked

TWICE = "# Plan\n## Client\n- [ ] Test\n- [ ] Ship\n## Server\n- [ ] Test\n"


def subjects(body):
    return [step.subject for step in unticked(body)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (TWICE, ["Test (Client)", "Ship", "Test (Server)"]),
        ("- A\n  - [ ] Test\n- [x] B\n  - [ ] Test", ["Test (A)", "Test (B)"]),
        ("# A\n## C\n- [ ] Test\n# B\n## C\n- [ ] Test", ["Test (A / C)", "Test (B / C)"]),
        (
            "**A**\n- [ ] Test\n\n**B**\n- [ ] Test\n- [ ] Test (2)",
            ["Test", "Test (3)", "Test (2)"],
        ),
        ("- [x] Test\n- [ ] Test\n- [ ] Test", ["Test"]),
        ("> 1. [ ] Quoted\r\n\r\n```\r\n- [ ] Code\r\n```\r\n- [ ]\r\n- [ ]x\r\n-", ["Quoted"]),
        (f"- [ ] {'x' * 300}a\n- [ ] {'x' * 300}b", ["x" * 199 + "…", "x" * 199 + "… (2)"]),
    ],
)
def test_each_item_has_a_subject_of_its_own(body, expected):
    assert subjects(body) == expected


def test_ticking_or_moving_an_item_renames_no_other():
    assert subjects(TWICE.replace("[ ]", "[x]", 1)) == ["Ship", "Test (Server)"]
    assert subjects(f"# Docs\n- [ ] Test\n{TWICE}") == ["Test (Docs)", *subjects(TWICE)]


@pytest.mark.parametrize(("first", "rest"), [("- ", "  "), ("> 10. ", ">     "), ("-\t", "\t")])
def test_the_text_is_the_whole_item(first, rest):
    text = "Return  List<Item>\nfrom `a`\n\n> quoted\n\n```\n  indented\n```"
    body = f"{first}[ ] " + text.replace("\n", f"\n{rest}") + "\n\nAfter"
    assert unticked(body) == [Step("Return List‹Item> from `a`", text)]
