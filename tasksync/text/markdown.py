"""markdown-it, set up to read an issue as GitHub's parser, cmark-gfm, does.

Wherever the two disagree, text could hide from one of them. Each rule here mends such a place.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.common.html_re import close_tag, open_tag
from markdown_it.rules_block import StateBlock, lheading, paragraph, reference, table
from mdit_py_plugins.footnote.index import footnote_def

MAX_DEPTH = 40  # a list takes two levels, a quote one
BOX = re.compile(r"\[([ xX])\][ \t]+")


class _GitHubMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # GitHub parses a `javascript:` link, and disarms it afterwards

    def normalizeLink(self, url: str) -> str:
        return url  # nothing is rendered


def new_parser() -> MarkdownIt:
    """Its `parse` gives blocks only, definitions included. `inline.parse` reads a block's text."""
    options = {"inline_definitions": True, "store_labels": True, "maxNesting": MAX_DEPTH}
    parser = _GitHubMarkdown("commonmark", options).disable(["inline", "reference"])
    # Tables and definitions grow out of paragraphs, so every other kind of block comes first.
    # `alt` names the blocks that a rule can end; a table ends where a quote does.
    rules = parser.block.ruler
    rules.before(
        "lheading", "footnote", footnote_def, {"alt": ["paragraph", "reference", "blockquote"]}
    )
    rules.before("lheading", "github_table", _table, {"alt": ["paragraph", "reference"]})
    rules.before("lheading", "ending", _ending, {"alt": ["paragraph", "blockquote"]})
    rules.before("lheading", "definitions", _definitions)
    return parser


def line_start(state: StateBlock, line: int) -> int:
    """The offset of a line's first character, past the marks of the blocks around it."""
    return state.bMarks[line] + state.tShift[line]


def _words(state: StateBlock, line: int) -> str:
    return state.src[line_start(state, line) : state.eMarks[line]].rstrip(" \t")


def _table(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Dashes alone under `| a |` make a heading, and a header of one cell needs no pipe."""
    below = _words(state, line + 1)
    if not re.fullmatch(r"(?=.*[|:])[ \t|:-]++", below):
        return False
    if "|" in (header := _words(state, line)):
        return table(state, line, end, silent)
    # Show the rule a stand-in header that has a pipe.
    source, marks, first = state.src, (state.bMarks[line], state.eMarks[line]), len(state.tokens)
    state.src = f"{source}\n|x"
    state.bMarks[line], state.eMarks[line] = len(source) + 1 - state.tShift[line], len(state.src)
    found = table(state, line, end, silent)
    state.src, (state.bMarks[line], state.eMarks[line]) = source, marks
    if found and not silent:
        next(token for token in state.tokens[first:] if token.type == "inline").content = header
    return found


def _ending(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A lone pipe ends a table. A lone tag ends a table, a quote or a list item."""
    if not silent or state.is_code_block(line):
        return False
    if (words := _words(state, line)) == "|":
        return state.parentType == "table"
    outside = state.parentType in ("table", "blockquote") or state.sCount[line] < state.blkIndent
    return outside and bool(re.fullmatch(f"{open_tag}|{close_tag}", words))


def _definitions(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Link definitions start a paragraph, also after an item's box, and later lines continue it."""
    in_item = state.tokens and state.tokens[-1].type == "list_item_open"
    box = BOX.match(state.src, line_start(state, line)) if in_item else None
    skip = len(box[0]) if box else 0
    if box and box.end() == state.eMarks[line] and line + 1 < end:  # nothing beside the box
        line, skip = line + 1, 0
    if not _definition(state, line, end, skip):
        return False
    while _continues_paragraph(state, line := state.line):
        indent, state.sCount[line] = state.sCount[line], state.blkIndent
        more = _definition(state, line, end)
        if not more and not lheading(state, line, end, False):
            paragraph(state, line, end, False)
        state.sCount[line] = indent
        if not more:
            break
    return True


def _definition(state: StateBlock, line: int, end: int, skip: int = 0) -> bool:
    state.tShift[line] += skip
    start = line_start(state, line)
    if found := start < state.eMarks[line] and reference(state, line, end, False):
        state.tokens[-1].meta["start"] = start
    state.tShift[line] -= skip
    return found


def _continues_paragraph(state: StateBlock, line: int) -> bool:
    if line >= state.lineMax or state.isEmpty(line):
        return False
    if state.sCount[line] < 0 or state.is_code_block(line):  # lazy, or indented
        return True
    parent, state.parentType = state.parentType, "paragraph"
    rules = state.md.block.ruler.getRules("paragraph")
    ended = any(rule(state, line, state.lineMax, True) for rule in rules)
    state.parentType = parent
    return not ended
