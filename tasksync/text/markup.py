"""Find the parts of a Markdown text that GitHub does not show, from the parser's tokens."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import normalizeReference
from markdown_it.helpers import parseLinkDestination, parseLinkLabel
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tasksync.text.hidden import invisible_entities
from tasksync.text.markdown import BOX, MAX_DEPTH, line_start, new_parser

# Some hostile shapes take the parser quadratic time. An honest body needs a fraction of this.
_MAX_STEPS = 100_000

# A browser takes each opener for that of a comment, and is lenient about what a tag holds.
_RAW_HTML = re.compile(r"</?[A-Za-z]|(?P<opener><!--|<!\[CDATA\[|<[!?]|</)")
_TAG_NAME = re.compile(r"</?[^\t\n\f />]*")
_ATTRIBUTE = re.compile(
    r"[\t\n\f /]*+(?P<name>[^>][^\t\n\f />=]*+)(?:[\t\n\f ]*+=[\t\n\f ]*+"
    r"""(?P<value>"[^"]*+"|'[^']*+'|(?P<unclosed>["'](?s:.*))|[^\t\n\f >]*+))?"""
)
_ADDRESSES = ("href", "src")
_CLOSERS = {"<!--": "-->", "<![CDATA[": "]]>", "<?": "?>"}
_FOOTNOTE_USE = re.compile(r"\[(\^[^\[\]\s]+)\]")

# An image's description and a link's title count as attributes, since that is what they become.
Kind = Literal["comment", "attribute", ""]
_InlineRule = Callable[[StateInline, bool], bool]


class Span(NamedTuple):
    start: int
    end: int
    kind: Kind = ""


class _TooTangled(Exception):
    pass


@lru_cache(maxsize=4)  # `clean` and `hides_something` ask of the same texts in turn
def unseen(text: str) -> list[Span] | None:
    """The spans in order, which may overlap. None if the text is too tangled to tell."""
    try:
        return sorted(_Survey(text).run())
    except _TooTangled:
        return None


class _Definition(NamedTuple):
    """A link definition or a footnote, and the labels that its own text uses."""

    span: Span
    uses: set[str]


class _Survey:
    """One walk over a text. Tokens carry no offsets, so the rules below report them here."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines = text.split("\n")
        self.line_starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.env = {"survey": self}
        self.steps = 0
        self.block_starts: dict[int, int] = {}  # by the index of a block's first token
        self.inline_tokens: list[Token] = []
        self.inline_finds: list[tuple[str, int, int]] = []  # rule, start, end
        self.spans: list[Span] = []
        self.definitions: dict[str, _Definition] = {}  # a footnote's label starts with ^
        self.uses: list[set[str]] = [set()]  # of the body, then of each footnote we are in
        self.open_comment: int | None = None

    def run(self) -> list[Span]:
        tokens = _parser().parse(self.text, self.env)
        footnotes: list[tuple[int, int | None]] = []  # its end, and the comment open around it
        columns, cursor, paragraph_end = 0, 0, -1
        for index, token in enumerate(tokens):
            if token.level >= MAX_DEPTH - 1:  # the parser skips what lies deeper
                raise _TooTangled
            first, last = token.map or (0, 0)
            whole = Span(self.block_starts.get(index, 0), self.line_starts[last] - 1)
            match token.type:
                case "definition":
                    self.define(token.meta["id"], whole._replace(start=token.meta["start"]))
                    if token.meta["title"]:
                        self.read_title(token.meta["start"], whole.end)
                case "footnote_reference_open":  # shown at the end, apart from what is around it
                    whole = whole._replace(
                        end=whole.start + len(self.text[whole.start : whole.end].rstrip())
                    )
                    self.uses.append(self.define(f"^{token.meta['label']}", whole))
                    footnotes.append((whole.end, self.open_comment))
                    self.open_comment = None
                case "footnote_reference_close":
                    end, around = footnotes.pop()
                    self.close_comment(end)
                    self.open_comment = around
                    self.uses.pop()
                case "fence":
                    self.read_fence(token, whole.start)
                case "html_block":
                    self.read_html(token.content, self.locator(token))
                case "paragraph_open":
                    paragraph_end = last
                case "code_block" if first == paragraph_end:  # on GitHub, more of that paragraph
                    self.read_inline(token.content, self.locator(token))
                case "thead_open":
                    columns, cursor = 0, self.line_starts[first]
                case "th_open":
                    columns += 1
                case "tr_open" if columns:
                    cursor = self.line_starts[first]
                    self.read_row(first, columns)
                case "inline" if tokens[index - 1].type in ("th_open", "td_open"):
                    cell = token.content.replace("|", "\\|")
                    start = self.text.index(cell, cursor)
                    cursor = start + len(cell)
                    self.read_inline(cell, start.__add__)
                case "inline":
                    content = token.content
                    if tokens[index - 2].type == "list_item_open" and BOX.match(content):
                        content = f"box{content[3:]}"  # `[x]` is no link here
                    self.read_inline(content, self.locator(token))
        if self.open_comment is not None:  # it swallows the footnotes too
            self.uses[0] = {label for label in self.uses[0] if not label.startswith("^")}
            self.close_comment(len(self.text))
        return self.spans + self.unused_definitions()

    def step(self, tokens: int = 0) -> None:
        self.steps += 1
        if self.steps + tokens > _MAX_STEPS:
            raise _TooTangled

    def locator(self, token: Token) -> Callable[[int], int]:
        """From an offset in a block's content, which lacks `> ` and indents, to one in the text."""
        rows = token.content.split("\n")
        row_starts = [0, *accumulate(len(row) + 1 for row in rows)]
        first = token.map[0] if token.map else 0

        @cache
        def shift(row: int) -> int:
            line, words = first + row, rows[row].lstrip(" \t")
            indent = len(rows[row]) - len(words)
            return self.line_starts[line] + self.lines[line].rfind(words) - indent - row_starts[row]

        return lambda offset: offset + shift(bisect_right(row_starts, offset) - 1)

    def hide(self, start: int, end: int, locate: Callable[[int], int], kind: Kind = "") -> None:
        self.spans.append(Span(locate(start), locate(end - 1) + 1, kind))

    def define(self, label: str, span: Span) -> set[str]:
        definition = _Definition(span, set())
        if self.definitions.setdefault(normalizeReference(label), definition) is not definition:
            self.spans.append(span)  # the first of a name wins
        return definition.uses

    def unused_definitions(self) -> list[Span]:
        unused, labels = dict(self.definitions), list(self.uses[0])
        while labels:
            if definition := unused.pop(labels.pop(), None):
                labels += definition.uses
        return [definition.span for definition in unused.values()]

    def read_fence(self, token: Token, start: int) -> None:
        if extra := re.match(r"\s*+\S++(\s++\S.*)", token.info):  # the first word is the language
            start += len(token.markup)
            self.spans.append(Span(start + extra.start(1), start + extra.end(1)))

    def read_title(self, start: int, end: int) -> None:
        """Of a link definition. Its title may stand on a later line, behind a quote's marks."""
        label = re.compile(r"(?s)(?:\\.|[^\\\]])*+\]:[ \t]*+(?:\n[ \t>]*+)?").match(
            self.text, start
        )
        address = parseLinkDestination(self.text, label.end() if label else start, end)
        self.spans.append(Span(address.pos if address.ok else start, end, "attribute"))

    def read_row(self, line: int, columns: int) -> None:
        row, end = self.lines[line].lstrip(" \t>"), self.line_starts[line + 1] - 1
        row = row.lstrip().removeprefix("|")
        cells = re.split(r"(?<!\\)\|", row, maxsplit=columns)
        if len(cells) > columns and cells[-1].strip(" \t|"):
            self.spans.append(Span(end - len(cells[-1]), end))

    def read_inline(self, content: str, locate: Callable[[int], int]) -> None:
        if not re.search(r"[<&\[]", content):
            return
        self.inline_tokens, self.inline_finds = [], []
        _parser().inline.parse(content, _parser(), self.env, self.inline_tokens)
        entities = dict(invisible_entities(content))
        for rule, start, end in self.inline_finds:
            source = content[start:end]
            if self.open_comment is not None:  # in running text `-->` is escaped, and ends nothing
                if rule == "html" and "-->" in source:
                    self.close_comment(locate(end - 1) + 1)
            elif rule == "html" and source[1] in "!?":
                self.hide(start, end, locate, "comment" if source.startswith("<!--") else "")
            elif rule == "html":
                self.read_tag(content, start, locate)
            elif rule == "attribute":
                self.hide(start, end, locate, "attribute")
            elif (rule == "entity" and start in entities) or (
                rule == "link" and re.match(r"\[\s*\]", source)
            ):
                self.hide(start, end, locate)
            elif rule == "use":
                self.uses[-1].add(normalizeReference(source))
        if self.open_comment is None:
            self.uses[-1].update(t.meta["label"] for t in self.inline_tokens if "label" in t.meta)

    def read_html(self, content: str, locate: Callable[[int], int]) -> None:
        content, at = content.rstrip(), 0
        if self.open_comment is not None:
            if "-->" not in content:
                return
            at = content.index("-->") + 3
            self.close_comment(locate(at - 1) + 1)
        last_closers = {opener: content.rfind(closer) for opener, closer in _CLOSERS.items()}
        while True:
            found = _RAW_HTML.search(content, at)
            shown = content[at : found.start() if found else None]
            for start, end in invisible_entities(shown):
                self.hide(at + start, at + end, locate)
            if not found:
                return
            start, at, opener = found.start(), found.end(), found["opener"]
            if not opener:
                at = self.read_tag(content, start, locate)
                continue
            closed = last_closers.get(opener, -1) >= start + 2
            if opener == "<!--" and not closed:  # it runs on through the blocks that follow
                self.open_comment = locate(start)
                return
            closer = _CLOSERS[opener] if closed else ">"
            end = content.find(closer, start + 2)
            at = len(content) if end < 0 else end + len(closer)
            self.hide(start, at, locate, "comment" if opener == "<!--" else "")

    def read_tag(self, content: str, start: int, locate: Callable[[int], int]) -> int:
        """Hide each attribute but the first address, and return the offset of the tag's end."""
        name = _TAG_NAME.match(content, start)
        at, has_address = name.end() if name else start, content[start + 1] == "/"
        while found := _ATTRIBUTE.match(content, at):
            self.step()
            is_address = found["name"].lower() in _ADDRESSES and not has_address
            if found["unclosed"]:  # It runs on through the blocks that follow.
                self.spans.append(Span(locate(at), len(self.text)))
            elif is_address and len((found["value"] or "").split()) == 1:
                has_address = True
            else:
                self.hide(at, found.end(), locate, "attribute")
            at = found.end()
        return at

    def close_comment(self, end: int) -> None:
        if self.open_comment is not None:
            self.spans.append(Span(self.open_comment, end))
            self.open_comment = None


def _watch_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    survey: _Survey = state.env["survey"]
    survey.step(len(state.tokens))
    if not silent:
        survey.block_starts[len(state.tokens)] = line_start(state, line)
    return False


def _watch_inline(state: StateInline, silent: bool) -> bool:
    state.env["survey"].step()
    return False


def _watch_footnote_use(state: StateInline, silent: bool) -> bool:
    """The plugin's own rule minds letter case, and GitHub does not."""
    if found := _FOOTNOTE_USE.match(state.src, state.pos):
        _report(state, silent, "use", *found.span(1))
    return False


def _watched(name: str, rule: _InlineRule) -> _InlineRule:
    def watched(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if matched := rule(state, silent):
            _report(state, silent, name, start, state.pos)
            if name in ("link", "image") and not silent:
                for span in _attributes(state, start):
                    _report(state, silent, "attribute", *span)
        return matched

    return watched


def _attributes(state: StateInline, start: int) -> Iterator[tuple[int, int]]:
    """The description and the title of the image or link that was just read from `start`."""
    source, end, is_image = state.src, state.pos, state.src[start] == "!"
    bracket = parseLinkLabel(state, start + is_image)
    if is_image and bracket > start + 2:
        # In `![name]` the description is what names the address, so the two go together.
        is_named_by_it = source[bracket + 1 : end] in ("", "[]")
        yield (start, end) if is_named_by_it else (start + 2, bracket)
    if source[bracket + 1 : end].startswith("("):
        inside = source[bracket + 2 : end - 1]
        address = parseLinkDestination(source, end - 1 - len(inside.lstrip(" \t\n")), end - 1)
        if address.ok and source[address.pos : end - 1].strip():
            yield address.pos, end - 1


def _report(state: StateInline, silent: bool, rule: str, start: int, end: int) -> None:
    survey: _Survey = state.env["survey"]
    if not silent and state.tokens is survey.inline_tokens:  # not in an image's description
        survey.inline_finds.append((rule, start, end))


@cache
def _parser() -> MarkdownIt:
    parser = new_parser().disable("emphasis")
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "watch", _watch_block, {"alt": interrupts})
    inline = parser.inline.ruler
    inline.before("text", "watch", _watch_inline)
    inline.after("link", "footnote_use", _watch_footnote_use)
    inline.at("link", _watched("link", rules_inline.link))
    inline.at("image", _watched("image", rules_inline.image))
    inline.at("html_inline", _watched("html", rules_inline.html_inline))
    inline.at("entity", _watched("entity", rules_inline.entity))
    return parser
