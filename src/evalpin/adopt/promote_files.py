"""Adding rows to a file by insertion alone: every byte that was there stays."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import is_json_lines
from evalpin.files.shapes import Trail
from evalpin.files.tables import cell_reader, find_header
from evalpin.files.text import fold
from evalpin.suite.case_files import find_rows
from evalpin.suite.fields import Fields

BOM = "\ufeff"
ELSEWHERE = "pass `--to` a new .yaml or .jsonl file"
# What a spreadsheet runs as a formula. A plain number is none.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?!\d+(?:\.\d+)?\Z))|[\t\r]").match
_SPACE = re.compile(r"[ \t\r\n]*").match
Insertion = tuple[int, str]


def insert(written: str, insertion: Insertion) -> str:
    """`written` may have a BOM, which places do not count, and any line ends, which the new lines follow."""
    text, (at, new) = written.removeprefix(BOM), insertion
    line_end = re.search(r"\r\n|\n|\r", text)
    if new.endswith("\n") and at == len(text) and text and text[-1] not in "\r\n":
        new = "\n" + new
    new = new.replace("\n", line_end[0]) if line_end else new
    return BOM * written.startswith(BOM) + text[:at] + new + text[at:]


def _json(value: Any, like: str, indent: str | None = None) -> str:
    tight = indent is None and re.match(r'\s*\{"[^"]*":\S', like)
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=(",", ":") if tight else None)
    # Some readers of lines split at these.
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def as_lines(text: str, rows: list[Any]) -> Insertion:
    return len(text), "".join(_json(row, text) + "\n" for row in rows)


def case_insertions(
    text: str, clean: str, path: str, fields: Fields, rows: list[Any], names: list[str]
) -> Iterator[Insertion]:
    """Ways to add these rows to `text`, best first. `clean` is the text with LF for each line end."""
    suffix = path.rpartition(".")[2].lower()
    if suffix == "csv":
        yield _as_table(text, clean, path, fields, rows)
    elif suffix in ("yaml", "yml"):
        from evalpin.adopt.promote_yaml import yaml_insertions

        yield from yaml_insertions(text, _holder(clean, path, fields), rows, names)
    elif is_json_lines(clean) or (suffix == "jsonl" and not clean.lstrip().startswith("[")):
        yield as_lines(text, rows)
    elif not text.strip():
        yield len(text), _json(rows, "", "  ") + "\n"
    elif holder := _holder(clean, path, fields):
        yield _in_json(text, holder, rows, names)
    else:
        raise EvalpinError(f"{path}: the file is one case, with no list to join", hint=ELSEWHERE)


def _holder(text: str, path: str, fields: Fields) -> Trail:
    """The way to the list or mapping that holds the last case; empty where that case is a whole document."""
    rows = list(find_rows(text, path, fields))
    if rows and isinstance(where := rows[-1][0], tuple):
        return where[:-1]
    from evalpin.files.yaml_text import parse_yaml

    documents = parse_yaml(text, path)
    last = documents[-1] if documents else None
    empty = [key for key, value in last.items() if value in (None, [])] if isinstance(last, dict) else []
    empty.sort(key=lambda key: key not in (fields.list_key, "cases", "tests"))
    return max(0, len(documents) - 1), *empty[:1]


def _skip(text: str, at: int) -> int:
    found = _SPACE(text, at)
    return found.end() if found else at


def _members(text: str, at: int) -> Iterator[tuple[Any, int, int, int]]:
    """Of the array or object that opens at `at`: each member's key, its start, its value's start, and its end."""
    scan, keyed = json.JSONDecoder().raw_decode, text[at] == "{"
    while text[at] not in "]}" and text[start := _skip(text, at + 1)] not in "]}":
        key, value = None, start
        if keyed:
            key, value = scan(text, start)
            value = _skip(text, _skip(text, value) + 1)
        end = scan(text, value)[1]
        yield key, start, value, end
        at = _skip(text, end)


def _in_json(text: str, holder: Trail, rows: list[Any], names: list[str]) -> Insertion:
    at = _skip(text, 0)
    for step in holder[1:]:
        at = next(value for key, _, value, _ in _members(text, at) if key == step)
    if text[at] not in "[{":
        return at, ""
    labels = [_json(name, "") + ": " if text[at] == "{" else "" for name in names]
    members = list(_members(text, at))
    if not members:
        outer = "  " * (len(holder) - 1)
        items = (label + _json(row, "", "  ") for label, row in zip(labels, rows, strict=True))
        return at + 1, ("\n" + ",\n".join(items)).replace("\n", f"\n{outer}  ") + "\n" + outer
    _, start, value, end = members[-1]
    own_line = re.search(r"[\r\n]([ \t]*)\Z", text[max(0, start - 200) : start])
    inner = re.search(r"[\r\n]+([ \t]*)", text[value:end])
    outer = own_line[1] if own_line else ""
    indent = inner[1].removeprefix(outer) if inner else None
    lead = "," + ("\n" if own_line else " ")
    added = (
        lead + label + _json(row, text[value:end], indent) for label, row in zip(labels, rows, strict=True)
    )
    return end, "".join(added).replace("\n", "\n" + outer)


def table_columns(text: str, fields: Fields) -> tuple[str, list[str]]:
    """The separator, and the folded names in the header."""
    separator, skip = find_header(text, fields.columns)
    return separator, [
        fold(cell) for cell in next(islice(cell_reader(text, separator, False), skip, None), [])
    ]


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else _json(value, "")


def _as_table(text: str, clean: str, path: str, fields: Fields, rows: list[Any]) -> Insertion:
    separator, header = table_columns(clean, fields)
    lines = io.StringIO()
    writer = csv.writer(lines, delimiter=separator, lineterminator="\n")
    # Another spreadsheet may split at another separator, and the reader drops unquoted spaces.
    quoter = csv.writer(lines, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    if not any(header):
        header = list(dict.fromkeys(fold(name) for row in rows for name in row))
        writer.writerow(header)
    for row in rows:
        cells = {fold(name): _cell(value) for name, value in row.items()}
        for name, cell in cells.items():
            if name not in header:
                raise EvalpinError(f"{path}: there is no column `{name}`", hint=f"add it, or {ELSEWHERE}")
            if _FORMULA(cell):
                raise EvalpinError(
                    f"{path}: a spreadsheet would run the {name} `{cell[:40]}` as a formula, "
                    "and an escape would change what the agent gets",
                    hint=ELSEWHERE,
                )
        risky = any(re.search(r"^\s|[,;|\t]\s*[-+=@]", cell) for cell in cells.values())
        (quoter if risky else writer).writerow([cells.get(name, "") for name in header])
    return len(text), lines.getvalue()
