"""HTML in which text is escaped unless it is marked as markup."""

import re
from collections.abc import Iterable
from html import escape

from evalpin.report.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    pieces,
    printable,
)


class Markup(str):
    """Made by `tag` alone."""


Content = str | None | Iterable["Content"]


def _flat(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(content, quote=False)
    return "".join(map(_flat, content or ()))


def tag(element: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """An attribute's `_` is a dash, except at its end: `aria_label`, `class_`."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    end = "" if element in ("meta", "input", "link") else f"</{element}>"
    return Markup(f"<{element}{written}>{_flat(content)}{end}")


def _prose(text: str) -> list[str]:
    parts = re.split("`([^`]+)`", printable(text))
    return [tag("code", part) if at % 2 else part for at, part in enumerate(parts)]


def inline(text: Text) -> list[Content]:
    def piece(each: str | Span) -> Content:
        if isinstance(each, str):
            return _prose(each)
        return tag("span", printable(each.text), class_=each.style) if each.style else printable(each.text)

    return list(map(piece, pieces(text)))


def table(header: Iterable[str], rows: Iterable[Iterable[Content]], align: str, label: str) -> Markup:
    """`align` has a class a column. A table that is too wide scrolls, by keyboard too."""
    names = [
        tag("th", name, scope="col", class_=side) if name else tag("td")
        for name, side in zip(header, align, strict=False)
    ]
    body = (
        tag("tr", (tag("td", cell, class_=side) for cell, side in zip(row, align, strict=True)))
        for row in rows
    )
    whole = tag("table", tag("thead", tag("tr", names)) if names else None, tag("tbody", body))
    return tag("div", whole, class_="scroll", tabindex=0, role="group", aria_label=label)


def block(each: Block) -> Markup:
    match each:
        case Heading(text):
            return tag("h3", inline(text))
        case Paragraph(text, style):
            return tag("p", inline(text), class_=style or None)
        case Bullets(items):
            return tag("ul", (tag("li", inline(item)) for item in items))
        case Code(lines):
            return tag("pre", ((inline(line), "\n") for line in lines))
        case Table(header, rows, align, _):
            return table(header, (map(inline, row) for row in rows), align, ", ".join(filter(None, header)))


def note(text: Text, style: str = "dim") -> Markup:
    return tag("p", inline(text), class_=style)
