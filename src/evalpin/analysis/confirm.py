"""Fresh trials of a few cases of a run, and the vetoes that its critical cases cast."""

import os
from collections.abc import Collection
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, NamedTuple

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.runs.record import ERROR, FAIL, IMPORTED, JUDGE, CaseResult, Header, Record
from evalpin.runs.scores import Graded, graded
from evalpin.runs.store import Run

if TYPE_CHECKING:
    from evalpin.runner.bench import Controls

# A model judge's veto stands when the judge fails most of this many fresh trials.
VETO_TRIALS = 5


def rerun_cases(
    project: Project, run: Run, cases: Collection[str], trials: int, controls: "Controls"
) -> dict[str, Graded]:
    """New trials of these cases on the run's very agent, suite and graders; `Undecided` if that cannot be.

    The cases are chosen by their results, so these trials are stored nowhere and enter no score.
    """
    if not cases:
        return {}
    from evalpin.analysis.trees import replayed_agent, suite_of
    from evalpin.git.worktree import WorkTree
    from evalpin.runner.bench import Bench
    from evalpin.runner.trials import Source, Work, measure
    from evalpin.runs.ledger import Ledger
    from evalpin.suite.settings import load_config

    record = run.record
    results = {name: record["cases"][name] for name in cases}
    if record["agent"]["kind"] is None or any(
        grader.startswith(IMPORTED) for case in results.values() for grader in case["graders"]
    ):
        raise Undecided(
            f"another tool made run `{record['name']}`, so evalpin cannot run single cases of it",
            hint="run that tool again, then `evalpin record` its results",
        )
    suite = suite_of(project, record)
    if unknown := [name for name in results if name not in suite.cases]:
        raise Undecided(
            f"case `{unknown[0]}` of run `{record['name']}` is not in its suite", hint="run `evalpin run`"
        )
    ledger = Ledger(project, f"{record['id']}.again-{os.urandom(4).hex()}")
    try:
        with Bench(load_config(WorkTree(project)), controls) as bench, ledger:
            judges = bench.judges(suite)
            work = [
                Work(
                    suite.cases[name],
                    range(len(case["outcomes"]), len(case["outcomes"]) + trials),
                    [judge for judge in judges.values() if JUDGE + judge.name in case["graders"]],
                )
                for name, case in results.items()
            ]
            source = Source(ledger, replayed_agent(project, record, bench), bench.workspace(suite))
            return measure(bench, work, source, "confirming").cases
    finally:
        ledger.path.unlink(missing_ok=True)


class CriticalFailure(NamedTuple):
    id: str
    # `undecided` where a re-run is needed and could not be made.
    verdict: Literal["veto", "warn", "undecided"]
    # None for a crash.
    grader: str | None
    failed: int
    trials: int
    # Why it does not veto outright, or how the re-run went.
    note: str = ""


class Vetoes(NamedTuple):
    """The critical cases of a run that have a failing trial."""

    vetoes: list[CriticalFailure]
    warnings: list[CriticalFailure]
    undecided: list[CriticalFailure]


def critical_cases(record: Record) -> set[str]:
    return {name for name, case in record["cases"].items() if case.get("critical")}


def excused_cases(record: Record, today: str | None = None) -> set[str]:
    """The known failures whose date (UTC, inclusive) has not passed."""
    today = today or datetime.now(UTC).date().isoformat()
    return {
        name
        for name, case in record["cases"].items()
        if "known_failure" in case and case["known_failure"].get("until", "") >= today
    }


def is_model_judge(run: Header, grader: str) -> bool:
    judge = run["judges"].get(grader.removeprefix(JUDGE))
    return grader.startswith(JUDGE) and not (judge and judge["deterministic"])


def why_no_veto(run: Header, grader: str) -> str | None:
    """None for a model judge that may veto once a re-run confirms it."""
    judge = run["judges"].get(grader.removeprefix(JUDGE))
    if not judge or not judge["critical"]:
        return "the judge does not say `critical = true`"
    if "calibration" not in judge or judge["calibration"]["state"] != "calibrated":
        return "the judge was not calibrated"
    return None


def _failure(record: Record, name: str, case: CaseResult) -> CriticalFailure | None:
    """As far as the record alone can tell."""
    outcomes, failing = case["outcomes"], graded(case).failing()

    def by(grader: str, verdict: Literal["veto", "warn", "undecided"], note: str = "") -> CriticalFailure:
        return CriticalFailure(
            name, verdict, grader, case["graders"][grader].count(FAIL), len(outcomes), note
        )

    if hard := [grader for grader in failing if not is_model_judge(record, grader)]:
        return by(hard[0], "veto")
    if ERROR in outcomes:
        return CriticalFailure(name, "veto", None, outcomes.count(ERROR), len(outcomes))
    if entitled := [grader for grader in failing if not why_no_veto(record, grader)]:
        return by(entitled[0], "undecided", "no re-run has confirmed it")
    return by(failing[0], "warn", why_no_veto(record, failing[0]) or "") if failing else None


def _confirmed(record: Record, failure: CriticalFailure, again: Graded) -> CriticalFailure:
    first = graded(record["cases"][failure.id]).failing()
    tallies = {grader: again.only([grader]).tally for grader in first if not why_no_veto(record, grader)}
    grader = max(tallies, key=lambda name: tallies[name][1] - tallies[name][0])
    passed, scored = tallies[grader]
    failure = failure._replace(
        grader=grader, failed=record["cases"][failure.id]["graders"][grader].count(FAIL)
    )
    note = f"{scored - passed} of {scored} fresh trials failed"
    if 2 * (scored - passed) > VETO_TRIALS:
        return failure._replace(verdict="veto", note=f"confirmed: {note}")
    if all(2 * passed > VETO_TRIALS for passed, _ in tallies.values()):
        return failure._replace(verdict="warn", note=f"not confirmed: {note}")
    return failure._replace(note="the re-run that would confirm it is incomplete")


def find_vetoes(
    project: Project,
    run: Run,
    controls: "Controls | None" = None,
    *,
    critical: Collection[str] | None = None,
    excused: Collection[str] | None = None,
) -> Vetoes:
    """`critical` and `excused` replace the record's own flags. Without `controls` nothing is re-run."""
    record = run.record
    flagged = critical_cases(record) if critical is None else record["cases"].keys() & set(critical)
    excused = excused_cases(record) if excused is None else excused
    failures = {}
    for name in sorted(flagged):
        if failure := _failure(record, name, record["cases"][name]):
            failures[name] = (
                failure._replace(verdict="warn", note="a known failure") if name in excused else failure
            )
    pending = [name for name, failure in failures.items() if failure.verdict == "undecided"]
    if pending and controls is not None:
        try:
            again = rerun_cases(project, run, pending, VETO_TRIALS, controls)
        except EvalpinError as error:
            note = f"it cannot be confirmed: {error.message}"
            failures |= {name: failures[name]._replace(note=note) for name in pending}
        else:
            failures |= {name: _confirmed(record, failures[name], again[name]) for name in again}
    return Vetoes(
        *(
            [each for each in failures.values() if each.verdict == kind]
            for kind in ("veto", "warn", "undecided")
        )
    )
