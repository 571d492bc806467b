"""Documents as GitHub- and GitLab-flavoured Markdown, in which users' text stays text."""

import re

from evalpin.report.document import (
    Block,
    Bullets,
    Code,
    Document,
    Heading,
    Paragraph,
    Table,
    Text,
    pieces,
    printable,
)


def to_markdown(document: Document) -> str:
    return "\n\n".join(map(_block, document)) + "\n"


def _escape(text: str) -> str:
    text = (
        re.sub(r"[\\`*_\[\]|~$!#]", r"\\\g<0>", text.replace("&", "&amp;"))
        .replace("<", "&lt;")
        .replace(">", "&gt;")
    )
    # Backslashes do not stop mentions, issue references, bare links or emoji; an empty comment does.
    return re.sub(r"(@|#(?=\d)|:(?=//|\w+:)|\bwww(?=\.))", r"\1<!---->", text)


def _inline(text: Text, in_table: bool = False) -> str:
    out = ""
    for piece in pieces(text):
        if isinstance(piece, str):
            for at, part in enumerate(re.split(r"`([^`\\]+)`(?!`)", printable(piece))):
                out += (
                    f"`{part.replace('|', chr(92) + '|') if in_table else part}`" if at % 2 else _escape(part)
                )
        else:
            shown = _escape(printable(piece.text))
            out += re.sub(r"\S.*\S|\S", r"**\g<0>**", shown) if piece.style == "bold" else shown
    return out.strip()


def _opening(text: str) -> str:
    """Text that starts a block must not start a list, a rule or a quick action."""
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=/]))", r"\1\\", text)


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return "#### " + _inline(text)
        case Paragraph(text, style):
            return f"**{_inline(text)}**" if style == "bold" else _opening(_inline(text))
        case Bullets(items):
            return "\n".join("- " + _opening(_inline(item)) for item in items)
        case Code(lines, language):
            body = "\n".join(printable(line.text) for line in lines)
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
            return f"{fence}{language}\n{body}\n{fence}"
        case Table(header, rows, align):
            cells = [[_inline(cell, in_table=True) for cell in row] for row in (header, *rows)]
            cells.insert(1, ["--:" if side == "r" else ":--" for side in align])
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
