"""The [cases] settings under which another tool's files read as cases, found by trying them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from evalpin.errors import EvalpinError
from evalpin.files.text import as_truth
from evalpin.git.snapshot import Snapshot
from evalpin.suite.case_files import find_rows
from evalpin.suite.case_parser import parse_cases
from evalpin.suite.fields import Fields
from evalpin.suite.settings import CaseSettings

_INPUTS = ("question", "prompt", "query", "message", "messages", "text", "problem", "user_input")
_IDS = ("case_id", "question_id", "test_id", "task_id", "sample_id")


def case_settings(snapshot: Snapshot, paths: list[str], tool: str) -> dict[str, Any]:
    """For as many of these files as one set of settings reads; empty if there is none."""
    best: dict[str, Any] = {}
    for path in paths:
        with suppress(EvalpinError):
            for settings in _candidates(snapshot, path, tool):
                read = _readable(snapshot, paths, settings)
                if len(read) > len(best.get("paths", ())):
                    best = {"paths": read, **settings}
                if len(read) == len(paths):
                    return best
    return best


def _candidates(snapshot: Snapshot, path: str, tool: str) -> Iterator[dict[str, str]]:
    found = find_rows(snapshot.text(path), path, Fields({}))
    rows = [row for _, row, _, _ in found if isinstance(row, dict)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    flags = {
        flag: f"{holder}.{flag}"
        for holder in ("metadata", "additional_metadata")
        for flag in ("critical", "skip")
        if any(
            isinstance(row.get(holder), dict) and as_truth(row[holder].get(flag)) is not None for row in rows
        )
    }
    inputs = [name for name in _INPUTS if name in names]
    ids = [name for name in _IDS if name in names and "id" not in names]
    if tool == "promptfoo":
        columns = [name for name in names if not name.startswith("__")]
        inputs = ["vars"] if "vars" in names else inputs + columns
        ids = [name for name in ("description", "__description") if name in names]
    given = [{"input": name} for name in inputs]
    for named in [*({"id": name} for name in ids), {}]:
        for each in [*given, {}] if tool == "promptfoo" or "input" not in names else [{}]:
            yield named | each | flags


def _readable(snapshot: Snapshot, paths: list[str], settings: dict[str, str]) -> list[str]:
    """The files whose cases all have an input, and an id that no other has."""
    read: list[str] = []
    seen: set[str] = set()
    for path in paths:
        with suppress(EvalpinError):
            cases = parse_cases(snapshot.text(path), path, "", cast(CaseSettings, settings))
            ids = {case[0] for case in cases}
            whole = all("fields" not in json.loads(case[2]) for case in cases)
            if cases and whole and len(ids) == len(cases) and seen.isdisjoint(ids):
                read.append(path)
                seen |= ids
    return read
