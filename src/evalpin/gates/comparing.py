"""The parts of a step that need a baseline."""

from contextlib import ExitStack
from functools import partial

from evalpin.analysis.compare import Comparison, compare
from evalpin.analysis.compare_pairs import Move, pair_runs
from evalpin.analysis.confirm import Vetoes
from evalpin.analysis.trees import agent_code_of, replayed_agent, suite_of
from evalpin.gates.baseline import Baseline
from evalpin.gates.breaks import confirm_breaks
from evalpin.gates.crossing import harness_sampler, is_foreign, sampling
from evalpin.gates.outcomes import Counted, Reading, counted_result, counted_results, read_failures
from evalpin.runner.bench import Controls
from evalpin.runs.record import CaseResult, Record
from evalpin.runs.store import Run


def narrowed(run: Run, cases: Counted) -> Run:
    """The run as if it had only these cases and graders."""
    kept: dict[str, CaseResult] = {}
    for name, graders in cases.items():
        if case := run.record["cases"].get(name):
            asked = [grader for grader in graders if grader in case["graders"]]
            result = counted_result(case, asked or list(case["graders"]), None)
            kept[name] = {**case, "outcomes": result.outcomes, "graders": result.graders}
            kept[name]["omitted"] = [grader for grader in case.get("omitted", ()) if grader in graders]
    record: Record = {**run.record, "cases": kept}
    # Both sides hold the step's cases, so how each came to be run does not matter.
    record["selection"] = {"pick": [], "partial": False}
    return Run(run.path, record)


def compare_step(
    baseline: Baseline,
    cases: Counted,
    controls: Controls,
    critical: set[str],
    excused: set[str],
    vetoes: Vetoes,
) -> Comparison:
    old, new = narrowed(baseline.brought(cases, controls), cases), narrowed(baseline.run, cases)
    old.record["name"] = baseline.name
    return compare(baseline.project, old, new, critical=critical, excused=excused, vetoes=vetoes)


def read_drop(old: Run, new: Run, cases: Counted) -> tuple[Reading, Move | None]:
    pairing = pair_runs(narrowed(old, cases).record, narrowed(new, cases).record)
    move = pairing.move
    lacking = read_failures(counted_results(new.record, cases, None)).lacking
    dropped = bool(move and move.real and move.delta < 0)
    fired = True if dropped else None if lacking or not pairing.complete or (cases and not move) else False
    return Reading(fired, len(pairing.before), [flip.id for flip in pairing.broke], lacking), move


def read_breaks(baseline: Baseline, cases: Counted, trials: int | None, controls: Controls) -> Reading:
    project, run = baseline.project, baseline.run
    results = counted_results(run.record, cases, trials)
    reading = read_failures(results)
    if not reading.failing:
        return reading
    known = baseline.known(cases)
    before = counted_results(known, {name: cases[name] for name in known["cases"]}, None) if known else {}
    suite = suite_of(project, run.record)
    with ExitStack() as stack:
        if is_foreign(run.record):
            old = baseline.tree.index.digests() if baseline.tree else {}
            # Only the tool can grade, so a new or edited case has no base to have passed on.
            results = {
                name: result
                for name, result in results.items()
                if name in before or (name in old and old[name][:2] == suite.cases[name].digests[:2])
            }
            base = harness_sampler(baseline.tree, cases, controls)
            change = harness_sampler(agent_code_of(project, run.record).suite, cases, controls)
        else:
            first = max([run.record["trials"], known["trials"] if known else 0])
            base = stack.enter_context(sampling(baseline.summon, suite, cases, first, controls))
            agent = partial(replayed_agent, project, run.record)
            change = stack.enter_context(sampling(agent, suite, cases, first, controls))
        outcomes = [{name: result.outcomes for name, result in side.items()} for side in (results, before)]
        found = confirm_breaks(outcomes[0], outcomes[1], base, change)
    lacking = sorted({*reading.lacking, *found.unsure})
    fired = True if found.confirmed else None if lacking else False
    return reading._replace(fired=fired, failing=found.confirmed, lacking=lacking)
