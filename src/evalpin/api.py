"""evalpin from Python. Nothing here prints or exits; faults are `EvalpinError` and its subclass `Undecided`.

`folder` is the project or a folder in it. A side is a `Run`, or what the command line takes: a run's name or
path, a git revision, or `.` for the work tree.
"""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Required, TypedDict

from evalpin.analysis import attribution, imported
from evalpin.analysis import compare as comparison
from evalpin.analysis.attribution import Attribution
from evalpin.analysis.compare import Comparison
from evalpin.analysis.sides import open_sides
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import open_project
from evalpin.git.stored import at_revision
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode, agent_pin
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Meter
from evalpin.runs import scores
from evalpin.runs.importers import Options
from evalpin.runs.record import Pins
from evalpin.runs.store import Run

__all__ = [
    "Attribution",
    "Comparison",
    "EvalpinError",
    "Pins",
    "Row",
    "Run",
    "Undecided",
    "attribute",
    "compare",
    "pins",
    "record",
    "score",
]

Folder = str | os.PathLike[str] | None


class Row(TypedDict, total=False):
    """One trial. `passed` is None where a grader gave no verdict; `error` says why the agent crashed."""

    case: Required[str]
    trial: int
    passed: bool | None
    score: float
    error: str
    output: Any


def pins(at: str | None = None, *, folder: Folder = None) -> Pins:
    """The pins of the work tree or a revision. For a service, `agent` leaves out the version that a run asks for."""
    project = open_project(folder)
    suite = Suite(at_revision(project, at) if at else WorkTree(project))
    return {**suite.pins, "agent": agent_pin(AgentCode(suite).parts())}


def record(
    results: str | os.PathLike[str] | Iterable[Row],
    *,
    name: str | None = None,
    at: str | None = None,
    threshold: float | Mapping[str, float] | None = None,
    id_pattern: str | None = None,
    variant: str | None = None,
    folder: Folder = None,
) -> Run:
    """Write a pinned record of a result file, or of rows. Rows are taken to come from the work tree as it is."""
    project, options = open_project(folder), Options(threshold, id_pattern, variant)
    if isinstance(results, str | os.PathLike):
        return imported.record_file(project, Path(results), name, at, options)
    with tempfile.TemporaryDirectory(prefix="evalpin-") as scratch:
        file = Path(scratch, "rows")
        file.write_text("".join(json.dumps(row, default=_plain) + "\n" for row in results), "utf-8")
        return imported.record_file(project, file, name, at or ".", options, "rows")


def _plain(value: Any) -> Any:
    """NumPy's bools and numbers as Python's; anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def score(run: Run) -> float:
    """The run's score, from 0 to 1. An incomplete run has none."""
    found = scores.score(run.record)
    if found is None or not scores.is_complete(run.record):
        raise Undecided(
            f"run `{run.record['name']}` is incomplete", hint=f"see `evalpin show {run.record['id']}`"
        )
    return found


def _named(side: Run | str | None) -> str | None:
    return str(side.path) if isinstance(side, Run) else side


def compare(
    a: Run | str | None = None,
    b: Run | str | None = None,
    *,
    targeted: Sequence[str] = (),
    trials: int | None = None,
    max_calls: int | None = None,
    folder: Folder = None,
) -> Comparison:
    """The cases that broke or were fixed. A revision without a recorded run is run first."""
    project, controls = open_project(folder), Controls(max_calls=max_calls, meter=Meter())
    runs = comparison.runs_to_compare(project, (_named(a), _named(b)), controls, trials)
    return comparison.compare(
        project, *runs, controls, targeted=[targeted] if isinstance(targeted, str) else targeted
    )


def attribute(
    a: Run | str | None = None,
    b: Run | str | None = None,
    *,
    trials: int | None = None,
    max_calls: int | None = None,
    folder: Folder = None,
) -> Attribution:
    """What moved the score: the agent, the rubrics, the judges or the cases."""
    project, controls = open_project(folder), Controls(max_calls=max_calls, meter=Meter())
    return attribution.attribute(project, open_sides(project, _named(a), _named(b)), controls, trials)
