"""A report's content, apart from the medium that shows it.

A plain string is evalpin's own prose, in which backticks mark names. Users' text goes in a `Span`, which every
renderer shows as it is.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Style = Literal["", "bold", "dim", "good", "bad", "warn"]


class Span(NamedTuple):
    text: str
    style: Style = ""


Text = str | Span | list[str | Span]


class Heading(NamedTuple):
    text: Text


class Paragraph(NamedTuple):
    text: Text
    style: Style = ""


class Bullets(NamedTuple):
    items: Sequence[Text]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]
    # A letter a column: `l` or `r`. In a terminal the last column wraps, and the header shows if `headed`.
    align: str
    headed: bool = True


class Code(NamedTuple):
    """Lines that keep their layout, such as a diff."""

    lines: Sequence[Span]
    language: str = ""


Block = Heading | Paragraph | Bullets | Table | Code
Document = list[Block]


def pieces(text: Text) -> list[str | Span]:
    return text if isinstance(text, list) else [text]


def printable(text: str) -> str:
    """On one line, with no character that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in "\u200c\u200d" else " " if char.isspace() else ascii(char)[1:-1]
        for char in text
    )
