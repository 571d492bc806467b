"""Verdicts that another tool made."""

import math
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from evalpin.calibration.labels import Label, label_paths, read_id, read_truth
from evalpin.calibration.standing import identity, subject_of
from evalpin.errors import EvalpinError
from evalpin.files.rows import parse_rows
from evalpin.files.text import check_size, decode
from evalpin.git.project import Project
from evalpin.git.stored import Commit
from evalpin.pins.suite import Suite
from evalpin.runs.ledger import Verdict
from evalpin.suite.layout import JudgeFiles

_FIELDS = ("id", "verdict", "passed", "reason")
# How many commits to a judge's files are searched for the one that last changed its pin.
_COMMITS = 20


def read_verdicts(file: Path, rows: Mapping[str, Label]) -> dict[str, Verdict]:
    path = file.as_posix()
    check_size(file.stat().st_size, path)
    verdicts: dict[str, Verdict] = {}
    for line, row in parse_rows(decode(file.read_bytes(), path), path, _FIELDS, blanks=True):
        place, field = f"{path}:{line}", "verdict" if "verdict" in row else "passed"
        if (name := read_id(row, place)) is None:
            raise EvalpinError(f"{place}: the row has no `id`", hint="a row is {id, verdict}")
        passed = read_truth(row, field, place)
        if name in verdicts and verdicts[name]["passed"] != passed:
            raise EvalpinError(f"{place}: `{name}` already has another verdict", hint="keep one row an id")
        verdicts[name] = {"passed": passed, "reason": str(row.get("reason") or "")}
    if all(verdict["passed"] is None for verdict in verdicts.values()):
        raise EvalpinError(f"{path}:1: the file holds no verdicts", hint="a row is {id, verdict}")
    if rows and not rows.keys() & verdicts.keys():
        raise EvalpinError(
            f"{path}:1: none of its ids, such as `{next(iter(verdicts))}`, is the id of a label",
            hint=f"use the labels' ids, such as `{next(iter(rows))}`",
        )
    return verdicts


def _commits(project: Project, paths: Iterable[str]) -> list[tuple[str, int]]:
    """The latest commits to these files, newest first, each with a moment just after it."""
    if not project.repository.find("HEAD"):
        return []
    places = [project.prefix + path for path in paths]
    listing = project.repository.text("rev-list", "--timestamp", f"-{_COMMITS}", "HEAD", "--", *places)
    return [(sha, int(second) + 1) for second, sha in map(str.split, listing.splitlines())]


def _made(project: Project, file: Path) -> float:
    """A checkout dates a file anew, so one that is as committed is no newer than its commit."""
    moment, real = file.stat().st_mtime, file.resolve()
    if real.is_relative_to(project.root):
        path = project.show(real)
        commits = _commits(project, [path])
        if commits and not project.repository.text("status", "--porcelain", "--", project.prefix + path):
            return min(moment, commits[0][1])
    return moment


def _last_edit(suite: Suite, judge: JudgeFiles) -> tuple[float, str]:
    """The latest moment at which the judge can have become what it is, and its newest file."""
    project = suite.project
    paths = [*judge.paths, *(suite.layout.rubrics[name] for name in judge.settings.get("rubrics", []))]
    touched, newest = max((os.stat(project.root / path).st_mtime, path) for path in paths)
    committed, now = math.inf, identity(subject_of(suite, judge))
    for sha, moment in _commits(project, paths):
        try:
            then = Suite(Commit(project, sha))
            if identity(subject_of(then, then.layout.judges[judge.name])) != now:
                break
        except (EvalpinError, KeyError):
            break
        committed = moment
    return min(touched, committed), newest


def require_newer(suite: Suite, judge: JudgeFiles, file: Path, reworded: list[str]) -> None:
    """Refuse verdicts that cannot be this judge's. `reworded` names examples edited since the last ones."""
    made = _made(suite.project, file)
    edited, path = _last_edit(suite, judge)
    what = f"judge `{judge.name}`"
    if made >= edited and reworded:
        paths = label_paths(suite.snapshot, judge.name)
        edited, path = max((_made(suite.project, suite.project.root / path), path) for path in paths)
        what = f"the example `{reworded[0]}`"
    if made < edited:
        then, now = (f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}" for moment in (made, edited))
        raise EvalpinError(
            f"{file.as_posix()} ({then}) is older than the last edit of {what} ({path}, {now})",
            hint="have the judge grade the labels again as it is now, and give that file",
        )
