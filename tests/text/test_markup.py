"""The model gets what the rendered issue shows: no more, and no less."""

import itertools
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from tasksync.text.incoming import clean, hides_something, line, printable

TABLE = "| a | b |\n|---|---|\n"
HIDDEN = [  # what is between « and » goes, and every other byte stays
    "a\n\n«[//]: # (words)»\n\nb",
    "«[unused]:\n  https://example.com\n  'two\n  lines'»\ntext",
    "> - «[a]: b\n>   'title'»\n> - c",
    "«[a]: javascript:words»",
    "[a]\n\n[A]: first\n«[a]: second»",
    "`[a]` \\[a]\n\n«[a]: b»",
    "«<!-- [a] -->»\n\n«[a]: b»",
    "- [x] done\n\n«[x]: words»",
    "- [ ] «[a]: words»",
    "- [ ] \n«[a]: words»",
    "![«[a]»](image.png)\n\n«[a]: b»",
    "«[][a]»b\n\n«[a]: # (words)»",
    'a«[](words "more")» ![](image.png)',
    "[a]\n\n[a]: b\n    `c` «<?no code block?>»",
    "[a]\n\n[a]: b\n    «[c]: words»",
    "a\n«[^1]: words\n\n    and more»\n\nb",
    "a[^1]\n\n[^1]: first\n«[^1]: second»",
    "«[^1]: see [a] and[^2]»\n«[^2]: words»\n\n«[a]: b»",
    "«[^1]: [a]: b\nlazy»",
    "a[^1]\n\n[^1]: «[b]: c»",
    "a «<?x words ?>» b «<![CDATA[ words ]]>» c «<!DOCTYPE words>» d",
    "«<?x\n\nwords\n?>» shown",
    "<div>«<!words>»a«</ words>»b«<?words>»c«&#8203»</div>",
    "a\n\n«<!-- never closed\n\nwords»",
    "> «<!-- never closed\n\nwords -->\n\n<!-- ends here -->»\n\nshown",
    "> a «<?x\n> words ?>» b\n>\n> # c «<?x?>» #",
    "-\ta «<?x?>»\n\n\t\0 «<?x?>»",
    f"{TABLE}| c | d |« words | more |»\n| e | f |",
    "> a | b\n> -|-\n> c \\| `d` | «<?x?>» |« words»",
    f"{TABLE}| c | d |« [a]»\n\n«[a]: b»",
    "a\n:-\nb |« words»",
    "«<!--a|b\n-|-\nwords»",
    f"{TABLE}«[^1]: words»",
    f"{TABLE}|\n«[^1]: words»",
    f"{TABLE}<b>\n`c«<?x?>»`",
    "> > a\n    «<?no code block?>»",
    "> a\n<b>\n`c«<?x?>»`",
    "- a\n<b>\n`c«<?x?>»`",
    "```python« words»\ncode\n```",
    "- ~~~ python«\twords»\n  code\n  ~~~",
    "a«&#8203;»b«&#xE0041;»c«&ZeroWidthSpace;»d«&shy;» &amp; `&#8203;`",
    "«<!-- a -->[b]: words»",
    '<div« title="words\n\nand more\n\n<b c=">»',
    "a «![words]»\n\n«[words]: b.png»",
    "«\u200b[//]: # (words)»",
]
ATTRIBUTES = [
    '<div« data-note="words"»>shown</div>',
    '<p« title="<!--"»>shown --></p>',
    '<img« width="9" alt="a > b"» src="https://example.com/a.png" />',
    "a <A HREF=b« href=c TITLE='words'»>d</A> `<b e>`",
    '<a« href="words and more"»>b</a>',
    '<div><b«/words "more"a=b"c d\n  = e»>shown</div« href=words»>',
    "> a <b«\n>   c='words\n> more'»>d",
    "![«words»](a.png) [![«*more* [a]»](b.png« 'title'»)](c« (title) »)",
    '[a `]`]( <b c>«\n"two\nlines"») [d](e(f)) [g](h )',
    "![«words»][a]\n\n[a]: b« 'title'»\nshown",
    "> [a\\]]\n>\n> [a\\]]:\n> <b c>«\n> (title)»",
    f'{TABLE}| [c](d« "e \\| f"») | ![«g»](h) |',
]
SHOWN = [
    "a <!-- b\n\nc\n\nd --> e",
    "a \\<!-- b --> c, &lt;!-- d -->",
    "- a <!-- b\n- c -->",
    f"{TABLE}| <!-- c | d --> |",
    "`<!-- a -->` " + "long " * 1_000,
    "`<!--\ue0007\ue000 -->` \ue000",
    "```\n[a]: b\n<?php ?>\n&#8203;\n```\n\n    [^1]: c",
    "[text][A b], ![][c] and [d][]\n\n[a  B]: x\n[c]: y\n[d]: z",
    "a[^Note]\n\n[^note]: b[^2] [c]\n\n    more\n[^2]: d\n\n[c]: e",
    "a\n[b]: continues the paragraph",
    "[ERROR]: this is no definition",
    f"{TABLE}| c \\| d | e |\n| f |\n| g | h | |",
    "| a |\n---\n| b | under a heading |",
    "List<Item>, a < b, <kbd>c</kbd>, <? and <!",
    "👩&zwj;💻 &nbsp; &copy; ?a=1&b=2",
    "".join(f"{'  ' * depth}- `<?x?>`\n" for depth in range(15)),
]


@pytest.mark.parametrize("marked", HIDDEN)
def test_what_github_does_not_show_goes(marked):
    source = re.sub("[«»]", "", marked)
    assert clean(source) == re.sub("(?s)«.*?»|\0", "", marked)
    assert hides_something(source)


@pytest.mark.parametrize("marked", ATTRIBUTES)
def test_attributes_go_like_comments_and_addresses_stay(marked):
    source = re.sub("[«»]", "", marked)
    assert (clean(source), hides_something(source)) == (re.sub("(?s)«.*?»", "", marked), False)


@pytest.mark.parametrize("source", SHOWN, ids=lambda source: source[:40])
def test_what_github_shows_stays(source):
    assert (clean(source), hides_something(source)) == (source, False)


@pytest.mark.parametrize(
    ("source", "finding"),
    [
        ("\ufeff<!-- Describe the bug -->\r\nIt fails <!-- how? -->\r\n<!--\r\n\r\nx -->", False),
        ("<!-- Describe the bug -->\nIt\u200b fails", True),
        ("<!-- Describe\u202e the bug -->", True),
        ("<!<!-- x -->-- words -->", True),
    ],
)
def test_comments_alone_are_no_finding(source, finding):
    assert ("<!--" in clean(source), hides_something(source)) == (False, finding)


@pytest.mark.parametrize(
    "tangle",
    [
        "- " * 30 + "a\n\n<?MARKER?>",
        "> # a\nb\n" * 1_000 + "\n<?MARKER?>",
        "<" * 9 + "<?x?>" + "?MARKER?>" * 9,
    ],
    ids=["deep", "slow to parse", "in layers"],
)
def test_a_tangle_is_cut_off_and_says_so(tangle):
    cleaned = clean(source := f"Shown\n\n{tangle}")
    assert re.fullmatch(r"(?s)Shown\n.*\[Cut here\. .*\]", cleaned)
    assert ("MARKER" in cleaned, clean(cleaned), hides_something(source)) == (False, cleaned, True)


def test_code_on_both_sides_of_a_comment_stays_code():
    assert clean("`<?a?>`<!-- b -->`c`") == "`<?a?>` `c`"


def test_a_title_is_not_markdown():
    assert line("[Bug]: crash") == printable("[Bug]: cr\u200bash") == "[Bug]: crash"
    assert line("Allow <!-- a --> and <?php") == "Allow ‹!-- a --> and ‹?php"


def test_ordinary_text_needs_no_parser():
    body = "# A\n- [ ] `b | c` [d](e) ![](f) <b>g</b> &amp;\n\n---\n```sh\nh -i\n```\n"
    script = (
        f"import sys; from tasksync.text.incoming import *; body = {body!r};"
        "print(clean(body) == body, hides_something(body), 'markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b"True False False\n"


# Each W becomes a word of its own, so that it can be looked for in the rendered page.
INLINES = "W|`<!-- W -->`|<!-- W -->|\\<!-- W -->|<!-- W|W -->|<?W?>|<![CDATA[W]]>|[a]|[W][b]|[^n]"
INLINES += "|<b title='W'>|<a href=W id=W>|![W](W)|[W](W 'W')|![W `W`][a]"
words = st.lists(st.sampled_from(INLINES.split("|")), max_size=3).map(lambda w: " ".join(["W", *w]))
shapes = st.sampled_from(
    [
        *("{}", "{}\n{}", "# {}", "```x W\n{}\n```", "<!-- W\n\nW -->", "[a]: W", "[b]:\nW\n'W'"),
        "| W | W |\n|-|-|\n| {} | W | {} |",
    ]
)
nests = st.sampled_from([("", ""), ("> ", "> "), ("- ", "  "), ("> 1. ", ">    ")])


@st.composite
def bodies(draw):
    blocks = []
    for shape, (first, rest) in draw(st.lists(st.tuples(shapes, nests), max_size=5)):
        blocks.append(first + shape.format(draw(words), draw(words)).replace("\n", f"\n{rest}"))
    blocks.append(f"[^n]: W {draw(st.sampled_from(['[a]', '<?W?>']))}")
    numbers = itertools.count()
    return re.sub("W", lambda _: f"w{next(numbers)}w", "\n\n***\n\n".join(blocks))


def rendered_words(source):
    """The words in the page's text and in the targets of its links."""
    seen, page = [], HTMLParser()
    page.handle_data = seen.append
    page.handle_starttag = lambda _, pairs: seen.extend(v for k, v in pairs if k in ("href", "src"))
    page.feed(MarkdownIt().enable("table").use(footnote_plugin).render(source))
    return set(re.findall(r"w\d+w", " ".join(seen)))


@given(bodies())
@settings(max_examples=100, derandomize=True, deadline=None)
def test_the_cleaned_text_has_the_words_of_the_rendered_page(source):
    cleaned = clean(source)
    assert set(re.findall(r"w\d+w", cleaned)) == rendered_words(source)
    assert clean(cleaned) == cleaned
