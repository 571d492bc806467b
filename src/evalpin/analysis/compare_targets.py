"""The cases that a change set out to fix."""

import re
from collections.abc import Sequence
from pathlib import Path

from evalpin.errors import EvalpinError
from evalpin.files.text import check_size, decode, fold
from evalpin.git.project import Project
from evalpin.runner.plan import picked, selectors
from evalpin.runs.record import Record

_HEADINGS = {"id", "ids", "case", "cases", "case_id"}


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


def _listed(path: Path, shown: str, known: dict[str, set[str]]) -> list[str]:
    check_size(path.stat().st_size, shown)
    found: list[str] = []
    for number, line in enumerate(decode(path.read_bytes(), shown).split("\n"), 1):
        line = line.strip()
        if line.startswith("#") and line not in known:
            continue
        names = [line] if line in known else re.split(r"[,;\t]", line.removeprefix("- ").strip("[]"))
        for name in filter(None, (each.strip().strip("\"'") for each in names)):
            if name in known:
                found.append(name)
            elif found or fold(name.rstrip(":")) not in _HEADINGS:
                raise EvalpinError(
                    f"{shown}:{number}: `{name[:80]}` is not the id of a case in either run",
                    hint="list one id a line; a line that starts with # is a comment",
                )
    if not found:
        raise EvalpinError(f"{shown}:1: the file lists no case", hint="list one id a line")
    return found
