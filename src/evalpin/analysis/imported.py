"""Recording results that another tool has already made."""

from pathlib import Path

from evalpin.calibration.standing import stamp_calibration
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.git.stored import at_revision
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.outputs import remember_output
from evalpin.pins.suite import Suite
from evalpin.runner.faults import Secrets
from evalpin.runs.importers import Options, Results
from evalpin.runs.provenance import require_fresh
from evalpin.runs.recording import join_cases, make_record, read_for, threshold_notes
from evalpin.runs.stamp import stamp
from evalpin.runs.store import Run, save_run


def record_file(
    project: Project, file: Path, name: str | None, at: str | None, options: Options, shown: str | None = None
) -> Run:
    """`at` is the revision that the results came from, or `.` for the work tree, and is taken on trust."""
    suite = Suite(WorkTree(project) if at in (None, ".") else at_revision(project, at or ""))
    results = read_for(suite, file, options, shown)
    file = file.resolve()
    shown, code = shown or project.show(file), AgentCode(suite)
    if shown in suite.layout.paths:
        raise EvalpinError(f"{shown}: the results lie among the suite's files", hint="move them elsewhere")
    if shown in code.paths:
        remember_output(project, shown)
        code = AgentCode(suite)
    notes = threshold_notes(suite, options.threshold) if results.thresholded else []
    if options.threshold is not None and not results.thresholded:
        notes.append("The threshold was not used: every result has a verdict of its own.")
    if at is None:
        require_fresh(code, results, file)
    elif results.commit and not (project.repository.find("HEAD" if at == "." else at) or "").startswith(
        results.commit
    ):
        notes.append(f"The results name commit {results.commit}, and were recorded with `--at {at}`.")
    return record_results(code, results, shown, name or "run", notes)


def record_results(code: AgentCode, results: Results, where: str, name: str, notes: list[str]) -> Run:
    suite = code.suite
    joined, remarks = join_cases(suite, results, where, suite.cases)
    header = stamp(code, name, results.tool, {"pick": [], "partial": False}, max(map(len, joined.values())))
    stamp_calibration(suite, header)
    header["notes"] += notes + remarks
    return save_run(suite.project, make_record(suite, header, joined, results.models, Secrets().hide))
