"""The cases that a change set out to fix."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from evalpin.errors import EvalpinError
from evalpin.files.rows import parse_rows
from evalpin.files.text import as_text, check_size, decode, fold
from evalpin.git.project import Project
from evalpin.runner.plan import picked, selectors
from evalpin.runs.record import Record

_HEADINGS = ("id", "ids", "case_id", "case", "cases")


def targeted_cases(project: Project, a: Record, b: Record, words: Sequence[str]) -> set[str]:
    """Each word is a tag, group, case file or id of either run, or a file that lists ids."""
    known: dict[str, set[str]] = {}
    for record in (a, b):
        for name, case in record["cases"].items():
            own = selectors(name, case["file"], case.get("group"), case.get("tags", ()))
            known.setdefault(name, set()).update(own)
    found: set[str] = set()
    for word in words:
        path = next((path for path in (Path(word), project.root / word) if _is_file(path)), None)
        try:
            found.update(picked(known, [word]))
        except EvalpinError:
            if path is None:
                raise
            in_suite = f"file:{project.show(path.resolve())}"
            found.update([name for name in known if in_suite in known[name]] or _listed(path, word, known))
    return found


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _column(text: str, shown: str) -> list[tuple[int, str]]:
    """The ids of a table that has a column for them."""
    rows = parse_rows(text, shown, _HEADINGS) if shown.lower().endswith((".csv", ".tsv", ".jsonl")) else ()
    cells = ((line, next((row[key] for key in _HEADINGS if key in row), None)) for line, row in rows)
    return [(line, (as_text(cell) or str(cell)).strip()) for line, cell in cells if cell is not None]


def _list(text: str, known: Collection[str]) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line in known:
            found.append((number, line))
        elif not line.startswith("#") and (found or fold(line.rstrip(":")) not in _HEADINGS):
            names = re.split(r"[,;\t]", line.removeprefix("- ").strip("[]"))
            found += [(number, name) for each in names if (name := each.strip().strip("\"'"))]
    return found


def _listed(path: Path, shown: str, known: Collection[str]) -> list[str]:
    check_size(path.stat().st_size, shown)
    text = decode(path.read_bytes(), shown)
    found = _column(text, shown) or _list(text, known)
    hint = "list one id a line, or give a CSV with the column `id`"
    for line, name in found:
        if name not in known:
            raise EvalpinError(f"{shown}:{line}: `{name[:80]}` is not the id of a case in either run", hint)
    if not found:
        raise EvalpinError(f"{shown}:1: the file lists no case", hint)
    return [name for _, name in found]
