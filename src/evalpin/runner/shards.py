"""Joining the shards of a run."""

from collections.abc import Sequence

from evalpin.git.project import Project
from evalpin.pins.suite import Suite
from evalpin.runner.checks import named_checks
from evalpin.runner.plan import judges_of, pick_cases, shard_of
from evalpin.runs.merge import merge_runs
from evalpin.runs.record import JUDGE, MISSING, SKIP, CaseResult, Header
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import case_result
from evalpin.runs.store import Run


def merge(project: Project, runs: Sequence[Run], name: str | None = None) -> Run:
    """One record for these runs. The trials of a shard that is not among them are missing in it."""
    return merge_runs(project, runs, name, _unrun)


def _unrun(suite: Suite, header: Header, numbers: list[int]) -> dict[str, CaseResult]:
    selection, trials, absent = header["selection"], header["trials"], set(numbers)
    lines = {}
    for name, case in pick_cases(suite, selection["pick"]).items():
        if shard_of(name, selection["shard"][1]) in absent:
            grading = case.grading
            judges = [JUDGE + judge for judge in judges_of(grading.get("judges"), suite.layout.judges)]
            graders = dict.fromkeys([*named_checks(grading.get("checks", [])), *judges], MISSING * trials)
            result = Graded(SKIP * trials, {}) if "skip" in grading else Graded(MISSING * trials, graders)
            lines[name] = case_result(case, result)
    return lines
