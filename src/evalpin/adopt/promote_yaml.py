"""New cases as text inside a YAML file, in the file's own style."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from evalpin.files.shapes import Trail

# What some YAML reader takes for other than text. The emitter itself knows only those of YAML 1.1.
_NOT_TEXT = re.compile(r"[-+.]?\d[\w.:+-]*|[yYnN]")


class _Dumper(yaml.SafeDumper):
    indents_lists = True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless and not self.indents_lists)

    def ignore_aliases(self, data: Any) -> bool:
        return True


class _FlushDumper(_Dumper):
    indents_lists = False


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None
    if not text.replace("\n", "").isprintable() or _NOT_TEXT.fullmatch(text):
        style = '"'
    elif "\n" in text:
        # Blank lines at the end of a block would take in those that follow it.
        style = '"' if text.endswith("\n\n") or text[0] in " \n" else "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)


def _dump(value: Any, like: str, flow: bool = False) -> str:
    flush = re.search(r"(?m)^( +)[\w-]+:\r?\n\1- ", like)
    return yaml.dump(
        value,
        Dumper=_FlushDumper if flush else _Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow,
        width=1 << 30,
    )


def _indented(text: str, first: str, rest: str) -> str:
    return first + re.sub(r"\n(?=.)", "\n" + rest, text)


def _line_start(text: str, at: int) -> int:
    return max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1


def _after_content(text: str, end: int, column: int) -> int:
    """Where a block ends, given the start of what follows it. Comments above that belong to it."""
    lines = text[: _line_start(text, end)].splitlines(keepends=True)
    while lines and re.fullmatch(rf"\s*| {{0,{column}}}#.*\s*", lines[-1]):
        lines.pop()
    return sum(map(len, lines))


def yaml_insertions(text: str, holder: Trail, rows: list[Any], names: list[str]) -> Iterator[tuple[int, str]]:
    """Places in `text` and what to put there, best first.

    `holder` leads to the list or mapping of cases; it is empty where each case is a document.
    """
    documents = list(yaml.compose_all(text, Loader=yaml.CBaseLoader))
    if not holder:
        yield len(text), "".join("---\n" + _dump(row, text) for row in rows)
        return
    node: Any = documents[int(holder[0])] if documents else None
    column = 0
    for key in holder[1:]:
        column, node = next(
            (name.start_mark.column + 2, value) for name, value in node.value if name.value == key
        )
    keyed = isinstance(node, yaml.MappingNode)
    entries = [{name: row} for name, row in zip(names, rows, strict=True)] if keyed else rows
    if getattr(node, "flow_style", False):
        items = ", ".join(
            _dump(entry, text, flow=True).strip()[keyed : -1 if keyed else None] for entry in entries
        )
        last = node.value and (node.value[-1][1] if keyed else node.value[-1])
        yield (last.end_mark.index, ", " + items) if last else (node.end_mark.index - 1, items)
        return

    starts = []
    dash = "" if keyed else "- "
    if isinstance(node, yaml.CollectionNode):
        marks = [(item[0] if keyed else item).start_mark for item in node.value]
        starts = [_line_start(text, mark.index) for mark in marks]
        lead = text[starts[-1] : marks[-1].index]
        found = re.fullmatch(r"( *)(- +)?", lead)
        column = len(found[1]) if found and (keyed or found[2]) else node.start_mark.column
        dash = (found and found[2]) or dash
    # A blank line above a case, or above the comments that introduce it.
    spaced = len(starts) > 1 and re.search(r"\n[ \r]*\n( *#.*\n)*\Z", text[starts[-2] : starts[-1]])
    blocks = [
        _indented(_dump(entry, text), " " * column + dash, " " * (column + len(dash))) for entry in entries
    ]
    gap = "\n" if spaced else ""
    end = node.end_mark.index if node else len(text)
    if node and not starts:
        end = len(text) if text.find("\n", end) < 0 else text.find("\n", end) + 1
    elif end < len(text):
        end = _after_content(text, end, column)
    yield end, gap * (not re.search(r"\n[ \r]*\n\Z", text[:end])) + gap.join(blocks)
    if starts:
        # A last value written as a block can depend on the very end of the file.
        yield starts[-1], gap.join(blocks) + gap
