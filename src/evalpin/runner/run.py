"""Running a suite into a record, and grading a run's outputs again."""

from collections.abc import Callable, Mapping

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.checks import named_checks
from evalpin.runner.judges import Judge
from evalpin.runner.plan import Assignment, Plan, judges_of, pick_cases, require_runnable
from evalpin.runner.trials import Estimate, Measured, Source, Work, measure
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import JUDGE, PASS, SKIP, CaseResult, Header, Record, Selection
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import case_result, describe_run, stamp
from evalpin.runs.store import Run, save_run

REHEARSAL = "rehearsal"
# Adds to a new run's header what the layers above know, such as each judge's calibration.
Annotate = Callable[[Suite, Header], None]


class _Schedule:
    def __init__(
        self, suite: Suite, judges: Mapping[str, Judge], assignments: Mapping[str, Assignment]
    ) -> None:
        self.suite = suite
        self.work: list[Work] = []
        self.skipped: dict[str, int] = {}
        self.omitted: dict[str, list[str]] = {}
        for name, (trials, asked) in assignments.items():
            case = suite.cases[name]
            grading = case.grading
            if "skip" in grading:
                self.skipped[name] = trials
                continue
            require_runnable(suite, case, grading)
            applying = judges_of(grading.get("judges"), judges)
            chosen = [judges[judge] for judge in applying if asked is None or judge in asked]
            if len(chosen) < len(applying):
                self.omitted[name] = [JUDGE + judge for judge in applying if judges[judge] not in chosen]
            if chosen or "checks" in grading:
                self.work.append(Work(case, range(trials), chosen))
        for judge in {judge for item in self.work for judge in item.judges}:
            judge.require_callable()
        if not self.work:
            raise EvalpinError(
                "there is no case to run",
                hint="add cases under evals/cases/, or pick ones that are not skipped",
            )

    def selection(self, pick: list[str]) -> Selection:
        return {
            "pick": pick,
            "partial": bool(self.omitted) or len(self.work) + len(self.skipped) < len(self.suite.cases),
        }

    def record(self, header: Header, measured: Measured) -> Record:
        cases = self.suite.cases
        results: dict[str, CaseResult] = {
            name: case_result(cases[name], graded, self.omitted.get(name))
            for name, graded in measured.cases.items()
        }
        results |= {
            name: case_result(cases[name], Graded(SKIP * trials, {})) for name, trials in self.skipped.items()
        }
        return {**header, "usage": measured.usage, "cases": dict(sorted(results.items()))}


def default_trials(suite: Suite) -> int:
    return suite.config.get("run", {}).get("trials", 1)


def _assignments(suite: Suite, plan: Plan) -> Mapping[str, Assignment]:
    if plan.assignments is not None:
        return plan.assignments
    return dict.fromkeys(pick_cases(suite, plan.pick), Assignment(plan.trials or default_trials(suite)))


def rehearse(suite: Suite, plan: Plan, estimate: Estimate) -> Record:
    """Count a run's calls without making them. The record has the shape that the run's would, and no meaning."""
    with Bench(suite.config, Controls()) as bench:
        schedule = _Schedule(suite, bench.judges(suite), _assignments(suite, plan))
    trials = max(len(item.trials) for item in schedule.work)
    header = describe_run(
        AgentCode(suite), plan.name, REHEARSAL, schedule.selection(sorted(plan.pick)), trials
    )
    estimate.add(schedule.work, Source(Ledger(suite.project, header["id"])))
    shapes = {
        case.id: Graded(
            PASS * len(numbers),
            {JUDGE + judge.name: PASS * len(numbers) for judge in judges}
            | dict.fromkeys(named_checks(case.grading.get("checks", [])), PASS * len(numbers)),
        )
        for case, numbers, judges in schedule.work
    }
    return schedule.record(header, Measured(shapes, {}, {}))


def run_suite(suite: Suite, plan: Plan, controls: Controls, annotate: Annotate) -> Run:
    """Sample every trial afresh."""
    code = AgentCode(suite)
    assignments = _assignments(suite, plan)
    with Bench(suite.config, controls) as bench:
        agent = bench.agent(code)
        schedule = _Schedule(suite, bench.judges(suite), assignments)
        selection = schedule.selection(sorted(plan.pick))
        if plan.stage:
            selection["stage"] = plan.stage
        version = agent.service_version()
        trials = max(assignment.trials for assignment in assignments.values())
        header = stamp(code, plan.name, "run", selection, trials, version)
        annotate(suite, header)
        with Ledger(suite.project, header["id"]) as ledger:
            measured = measure(bench, schedule.work, Source(ledger, agent))
        if agent.service_version() != version:
            raise Undecided("the service's version changed during the run", hint="run again")
    if agent.unpinned:
        header["notes"].append(
            f"The agent imports {listed(sorted(agent.unpinned))}, which [agent] paths leaves out of its pin."
        )
    if isinstance(suite.snapshot, WorkTree) and (edited := suite.snapshot.edited(suite.layout.paths)):
        header["notes"].append(
            f"{listed(edited)} changed during the run; the pins are of the version that ran."
        )
    return save_run(suite.project, schedule.record(header, measured), plan.private)


def regrade(suite: Suite, run: Run, name: str | None, controls: Controls, annotate: Annotate) -> Run:
    """A run's answers under this suite's graders. Cases that it has no answers for are missing."""
    project, old = suite.project, run.record
    answers = Ledger(project, old["id"])
    if not answers.path.exists():
        raise Undecided(
            f"the outputs of run `{old['name']}` are not on this machine", hint="run `evalpin run`"
        )
    partial = old["selection"]["partial"]
    assignments = {
        case: Assignment(len(old["cases"][case]["outcomes"]) if case in old["cases"] else old["trials"])
        for case in suite.cases
        if case in old["cases"] or not partial
    }
    with Bench(suite.config, controls) as bench:
        schedule = _Schedule(suite, bench.judges(suite), assignments)
        selection = old["selection"] | schedule.selection(old["selection"]["pick"])
        header = stamp(
            AgentCode(suite), name or f"{old['name']}-regraded", "regrade", selection, old["trials"]
        )
        annotate(suite, header)
        with Ledger(project, header["id"]) as ledger:
            for case, trials, _ in schedule.work:
                for key in (answer_key(case.id, case.digests.input, trial) for trial in trials):
                    if (answer := answers.get(key)) is not None:
                        ledger.put(key, answer)
            measured = measure(bench, schedule.work, Source(ledger, verdicts=[answers]), "regrading")
    # The answers are the old agent's, whatever the work tree holds now.
    header["pins"]["agent"], header["labels"]["agent"] = old["pins"]["agent"], old["labels"]["agent"]
    header["agent"], header["reused"] = old["agent"], [old["id"], *old["reused"]]
    return save_run(project, schedule.record(header, measured))
