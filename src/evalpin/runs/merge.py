"""Joining runs of different cases under the same pins into one record."""

import os
from collections.abc import Callable, Sequence
from typing import Any, cast

from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.pins.drift import listed
from evalpin.pins.search import find_suite
from evalpin.pins.suite import Suite
from evalpin.runs.ledger import Ledger
from evalpin.runs.record import CaseResult, Header, Record, Selection, Usage
from evalpin.runs.stamp import now
from evalpin.runs.store import Run, loose_thresholds, save_run

WITHOUT_SHARD = "Merged without shard"
_OWN = ("run", "regrade", "merge")
# The lines of the cases that the shards with these numbers would have run, with every trial missing.
Unrun = Callable[[Suite, Header, list[int]], dict[str, CaseResult]]


def merge_runs(project: Project, runs: Sequence[Run], name: str | None, unrun: Unrun) -> Run:
    runs = sorted(runs, key=lambda run: run.record["selection"].get("shard", []))
    records = [run.record for run in runs]
    first = records[0]
    for run in runs[1:]:
        _require_alike(project, runs[0], run)
    cases = _disjoint_cases(project, runs)
    suite = find_suite(project, first["pins"]["suite"], (first["uncommitted"], first["commit"]))
    notes = [note for record in records for note in record["notes"]]
    if shard := first["selection"].get("shard"):
        given = {record["selection"]["shard"][0] for record in records}
        absent = [number for number in range(1, shard[1] + 1) if number not in given]
        if absent and (lacking := unrun(suite, first, absent)):
            cases |= lacking
            notes.append(f"{WITHOUT_SHARD} {listed([f'{number}/{shard[1]}' for number in absent])}.")
    picks = [record["selection"]["pick"] for record in records]
    selection: Selection = {
        "pick": sorted({word for pick in picks for word in pick}) if all(picks) else [],
        "partial": len(cases) < suite.summary["count"] or any("omitted" in case for case in cases.values()),
    }
    if "stage" in first["selection"]:
        selection["stage"] = first["selection"]["stage"]
    merged: Record = {
        **first,
        "id": os.urandom(4).hex(),
        "name": name or first["name"],
        "created": now(),
        "source": "merge" if first["source"] in _OWN else first["source"],
        "reused": [each for record in records for each in (record["id"], *record["reused"])],
        "locked": all(record["locked"] for record in records),
        "selection": selection,
        "trials": max(record["trials"] for record in records),
        "usage": _total_usage(records),
        "notes": list(dict.fromkeys(notes)),
        "cases": dict(sorted(cases.items())),
    }
    merged.pop("resumed", None)
    with Ledger(project, merged["id"]) as outputs:
        for record in records:
            outputs.absorb(Ledger(project, record["id"]))
    return save_run(project, merged)


def _require_alike(project: Project, a: Run, b: Run) -> None:
    def facts(record: Record) -> dict[str, object]:
        selection, pins = record["selection"], dict(record["pins"])
        sharded = "shard" in selection
        return {
            **{f"{part} pins": pins[part] for part in ("agent", "cases", "judges", "rubrics", "suite")},
            "numbers of shards": selection["shard"][1] if sharded else None,
            "numbers of trials": record["trials"] if record["source"] in _OWN else None,
            "picks of cases": selection["pick"] if sharded else None,
            "thresholds": loose_thresholds(record),
            "stages": selection.get("stage"),
            "sources": "run" if record["source"] in _OWN else record["source"],
        }

    ours, theirs = facts(a.record), facts(b.record)
    if differing := next((what for what in ours if ours[what] != theirs[what]), None):
        raise EvalpinError(
            f"{project.show(a.path)} and {project.show(b.path)} have different {differing}",
            hint="merge only runs made from one commit with the same options and variables",
        )


def _disjoint_cases(project: Project, runs: Sequence[Run]) -> dict[str, CaseResult]:
    cases: dict[str, CaseResult] = {}
    for at, run in enumerate(runs):
        if not cases.keys().isdisjoint(run.record["cases"]):
            other = next(e for e in runs[:at] if not e.record["cases"].keys().isdisjoint(run.record["cases"]))
            shared = sorted(other.record["cases"].keys() & run.record["cases"].keys())
            raise EvalpinError(
                f"{project.show(other.path)} and {project.show(run.path)} overlap: both hold {listed(shared, 3)}",
                hint="name each shard once, by its path or id",
            )
        cases |= run.record["cases"]
    return cases


def _total_usage(records: Sequence[Record]) -> dict[str, Usage]:
    total: dict[str, dict[str, Any]] = {}
    for record in records:
        for name, usage in record["usage"].items():
            used = total.setdefault(name, {})
            for key, value in cast(dict[str, Any], usage).items():
                used[key] = (
                    sorted({*used.get(key, []), *value})
                    if key == "models"
                    else round(used.get(key, 0) + value, 6)
                )
    return cast(dict[str, Usage], total)
