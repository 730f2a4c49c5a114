"""What an agent or a stranger wrote can do nothing in a pull request but be read."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from tasksync.github.model import MARKER
from tasksync.text.description import description
from tasksync.text.incoming import hides_something
from tasksync.text.outgoing import closing_nothing, code
from tasksync.text.screen import screened

PARSER = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table").use(footnote_plugin)
OURS = "### What tasksync saw"
TOKEN = "ghp_" + "a1B2" * 9
PIECES = [
    *("<!--", "-->", "<details>", "</details>", "<div>", "<pre>", "<", ">", "<?", "<http://a.b>"),
    *("`", "``", "```", "~~~", "\n", "\n", "\n\n", "    ", "\t", "> ", "- ", "1. ", "# ", " ", "a"),
    *("|", "\n-|-\n", "\n:-\n", "\\", "[", "]", "[a]", "]: ", "[^a]", "!", "(b)", '(b "c")', "*"),
    *("![a](http://a.b)", "&#8203;", "&#64;", "&", "\u200b", "\r", "\0", "@", "name", "/", "close"),
    *("fixes ", "fixes", ":", "#9", "a/b#9", "&#35;9", OURS, "<!-- tasksync:x -->", TOKEN),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


def tokens(markdown):
    return [inner for block in PARSER.parse(markdown) for inner in [block, *(block.children or [])]]


@given(hostile, st.sampled_from([0, 10, 40, 80, 5000, 5000, 5000]))
@settings(max_examples=700)
def test_a_description_can_only_be_read(message, limit):
    shown = description(message, limit)
    assert len(shown) <= limit
    parsed = tokens(f"{shown}\n\n{OURS}")
    assert [(token.tag, token.level) for token in parsed[-4:-3]] == [("h3", 0)]
    kinds = {token.type for token in parsed}
    assert not kinds & {"html_block", "html_inline", "image", "definition", "footnote_ref"}
    assert not any(token.attrs.get("title") for token in parsed)
    assert not hides_something(shown)
    read = "".join(token.content if token.type == "text" else "\0" for token in parsed[:-4])
    for text in (shown, read):
        assert not re.search(r"@\w|\b(fixes|close):?\s+(a/b)?#\d|What tasksync saw", text)
        assert TOKEN not in text
    assert not re.search(rf"{MARKER}|^\s*/\w", shown)


def test_an_honest_message_is_unchanged():
    message = (
        "## What changed\n\n- [x] `parse` returns `Vec<T>` if a < b, see #3 & [docs](docs/a.md)\n"
        "- **Costs** $5, `def f() -> list[int]:` and <https://example.com/a>\n\n"
        "  ```html\n  <!-- kept --> <b>![a](b)</b> &amp;\n  ```\n\n"
        "| a | b |\n|---|---|\n| `<c>` | ``d`e`` |\n\nText\n\n    <indented>"
    )
    assert description(message, 5000) == message


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a <!-- from the template --> b", "a  b"),
        ("<details>Vec<T>", "&lt;details>Vec&lt;T>"),
        ("![shot](https://example.com/a.png)", "[shot](https://example.com/a.png)"),
        ('[a](b "words")', '[a]\\(b "words")'),
        ("[a]\n\n[a]: b 'words'", "[a]\n\n[a]\\: b 'words'"),
        ("````py\nopen", "````py\nopen\n````"),
        ("```mermaid\n%% words\n```", "```\n%% words\n```"),
        ("$\\phantom{words}$", "＄\\phantom{words}$"),
        ("https://example.com/`<b>`", "https://example.com/ `<b>`"),
        ("/merge @team", "\\/merge ＠team"),
        ("fi<!-- -->xes #9", "fixes issue #9"),
        ("## what *tasksync* saw", "## What the agent saw"),
        ("### Whаt tаsksync sаw", "### What the agent saw"),
        ("```\n<!-- tasksync:x -->\n```", "```\n‹!-- tasksync:x -->\n```"),
        (f"token%3A{TOKEN} highs_2024_data", "token%3A[redacted] highs_2024_data"),
        ("\\!![a](b)", "\\![a](b)"),
        (f"{TOKEN[:9]}\u200b{TOKEN[9:]}", "[redacted]"),
    ],
)
def test_what_could_act_or_hide_is_text(message, shown):
    assert description(message, 5000) == shown


def test_a_cut_is_marked_and_closes_its_block():
    shown = description("Summary\n\n```\n" + "<line>\n" * 50_000, 1000)
    assert 900 < len(shown) <= 1000
    assert shown.endswith("\n```\n\n*The rest is cut.*")


def test_a_secret_of_this_machine_is_blanked_out(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "open<sesame>")
    assert description("I used open<sesame>.", 100) == "I used [redacted]."


@pytest.mark.parametrize(
    ("text", "reworded"),
    [
        ("fixes #9, Closed: #70", "fixes issue #9, Closed: issue #70"),
        ("RESOLVES a/b#7", "RESOLVES issue a/b#7"),
        ("fix https://github.com/a/b/issues/9", "fix issue https://github.com/a/b/issues/9"),
        ("close\nGH-9", "close\nissue GH-9"),
        ("_fixes_ **#9**", "_fixes_ **issue #9**"),
        ("fixes:#9", "fixes: issue #9"),
        ("Fixes #7", None),
        ("prefixes #9, fixture #9, fix the #9, https://github.com/fix/b/issues/9", None),
    ],
)
def test_only_its_own_issue_is_closed(text, reworded):
    assert closing_nothing(text, but=7) == (reworded or text)
    assert closing_nothing(reworded or text, but=7) == (reworded or text)


@given(hostile)
def test_code_is_one_span_whatever_it_holds(text):
    (inline,) = [block for block in PARSER.parse(f"- {code(text)} and `b`") if block.children]
    assert [token.type for token in inline.children] == ["code_inline", "text", "code_inline"]
    assert not re.search(r"@\w|\bfixes #9|<!--", code(text))


def test_code_shows_a_path_as_it_is():
    assert [code("src/a_b [1].py"), code("`a`")] == ["`src/a_b [1].py`", "`` `a` ``"]


def test_an_apps_token_is_blanked_out_whole():
    token = "ghs_" + "123456_eyJhbGciOiJFUzI1NiJ9.eyJhdWQiOiJh-b_cd.c2ln-bmF0_dXJl"
    assert screened(f"fatal: {token}. Bye") == "fatal: [redacted]. Bye"


def test_a_private_key_is_blanked_out_with_its_lines():
    key = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + "MIIEow1+" * 8 + "\n" + "Qk/9" * 16
    assert screened(f"{key}\n-----END") == "[redacted]\n-----END"
