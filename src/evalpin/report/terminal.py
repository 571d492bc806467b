"""Documents as terminal text. The hooks use this too, so it imports next to nothing."""

import re
import unicodedata
from collections.abc import Iterator

from evalpin.report.document import (
    Block,
    Bullets,
    Code,
    Document,
    Heading,
    Paragraph,
    Span,
    Style,
    Table,
    Text,
    pieces,
    printable,
)

_CODES = {"bold": "1", "dim": "2", "good": "32", "bad": "31", "warn": "33"}
# With less room than this, a last cell that does not fit goes under its row.
_NARROWEST_COLUMN = 44


def to_terminal(document: Document, width: int, colour: bool) -> str:
    page = _Page(width, colour)
    lines: list[str] = []
    for previous, block in zip([None, *document], document, strict=False):
        if previous is not None and not isinstance(previous, Heading):
            lines.append("")
        lines += page.block(block)
    return "".join(defuse(line.rstrip()) + "\n" for line in lines)


def defuse(line: str) -> str:
    """CI runners obey a printed line that starts with `::` or holds `##[`."""
    return (
        re.sub(r"^(\s*:)(?=:)|(#)(?=#(?:vso)?\[)", r"\1\2 ", line) if "::" in line or "##" in line else line
    )


def paint(text: str, style: Style, colour: bool) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if colour and style and text else text


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _spans(text: Text, style: Style = "") -> list[Span]:
    spans = (Span(piece, style) if isinstance(piece, str) else piece for piece in pieces(text))
    return [Span(printable(span.text), span.style or style) for span in spans]


class _Page:
    def __init__(self, width: int, colour: bool) -> None:
        self.width, self.colour = width, colour

    def block(self, block: Block) -> Iterator[str]:
        match block:
            case Heading(text):
                yield from self._wrap(_spans(text, "bold"), "", "")
            case Paragraph(text, style):
                yield from self._wrap(_spans(text, style), "", "")
            case Bullets(items):
                for item in items:
                    yield from self._wrap(_spans(item), "  ", "    ")
            case Code(lines):
                yield from ("    " + self._join(_spans(line)) for line in lines)
            case Table():
                yield from self._table(block)

    def _join(self, spans: list[Span]) -> str:
        return "".join(paint(text, style, self.colour) for text, style in spans)

    def _wrap(self, spans: list[Span], first: str, rest: str, used: int | None = None) -> Iterator[str]:
        line, used, fresh = first, len(first) if used is None else used, True
        # A command in backticks stays on one line, so that it can be copied.
        words = [
            (word, style)
            for text, style in spans
            for word in re.findall(r"\s*(?:`[^`]{1,70}`|\S)+|\s+", text)
        ]
        for at, (word, style) in enumerate(words):
            can_break = word[0] == " " or (at and words[at - 1][0][-1] == " ")
            if used + _cells(word) > self.width and can_break and not fresh and word.strip():
                yield line
                line, used, word = rest, len(rest), word.lstrip()
            line, used, fresh = line + paint(word, style, self.colour), used + _cells(word), False
        yield line

    def _table(self, table: Table) -> Iterator[str]:
        rows = [[_spans(cell) for cell in row] for row in table.rows]
        if table.headed:
            rows.insert(0, [_spans(name, "dim") for name in table.header])
        sizes = [[sum(_cells(span.text) for span in cell) for cell in row] for row in rows]
        widths = [max(column) for column in zip(*sizes, strict=True)]
        unwrapped = widths[:-1] if table.align[-1] == "l" else widths
        # Where long names keep the columns from fitting side by side, each gets a line of its own.
        stacked = sum(width + 2 for width in unwrapped if width) > self.width and widths[0] == max(unwrapped)
        for row, size in zip(rows, sizes, strict=True):
            line, used = "  ", 2
            if stacked:
                yield from self._wrap(row[0], "  ", "    ")
                line, used, widths[0] = "      ", 6, 0
            for at, cell in enumerate(row):
                gap = " " * (widths[at] - size[at])
                if at == len(row) - 1 and table.align[at] == "l":
                    cramped = max(self.width - used, 0) < min(size[at], _NARROWEST_COLUMN)
                    if cramped:
                        yield line
                    yield from self._wrap(
                        cell,
                        "      " if cramped else line,
                        " " * (6 if cramped else used),
                        None if cramped else used,
                    )
                    break
                if widths[at]:
                    line += (
                        gap + self._join(cell) if table.align[at] == "r" else self._join(cell) + gap
                    ) + "  "
                    used += widths[at] + 2
            else:
                yield line
