"""What the commands that only look say of a desk, in forms that are easy to compare."""

import re


def planned(desk):
    """The dry run's writes and holds. It must leave GitHub alone."""
    before = list(desk.github.applied)
    (one,) = desk.cli("sync", "--dry-run", "--json").json["lists"]
    assert desk.github.applied == before
    return [(x["kind"], x["issue"], x["reason"]) for x in one["actions"] if not x["task"]]


def logged(desk):
    entries = desk.cli("log", "--json").json["entries"]
    return [(entry["action"], entry["issue"], entry["reason"]) for entry in entries]


def unpushed(desk):
    lists = desk.cli("status", "--json").json["lists"]
    return {(write["kind"], write["issue"]) for one in lists for write in one["unpushed"]}


def held(desk):
    lists = desk.cli("status", "--json").json["lists"]
    return {hold["issue"]: hold["code"] for one in lists for hold in one["holds"]}


def standing(desk, number=1):
    (row,) = (x for x in desk.cli("list", "--json").json["issues"] if x["number"] == number)
    return row["state"], row["reason"]


PUSHY = "@maintainer @acme/team &#64;you &commat;you @&#121;ou\n/close\n  /assign me"


def is_harmless(text):
    """GitHub decodes entities before it looks for mentions, except in code."""
    from markdown_it import MarkdownIt

    inline = (part for token in MarkdownIt().parse(text) for part in token.children or ())
    prose = "".join(part.content for part in inline)
    return not re.search(r"@\w", f"{text} {prose}") and not re.search(r"(?m)^\s*/\w", text)
