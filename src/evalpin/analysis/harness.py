"""A recorded run that the team's own tool makes."""

from collections.abc import Mapping

from evalpin.calibration.standing import stamp_calibration
from evalpin.errors import EvalpinError
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.harness import TRIALS, run_harness, takes
from evalpin.runner.limits import Capped, Meter
from evalpin.runner.plan import Plan, pick_cases
from evalpin.runner.run import REHEARSAL
from evalpin.runs.record import PASS, SKIP, Record, Selection
from evalpin.runs.recording import OVERALL, Trials, join_cases, make_record
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import case_result, describe_run, stamp
from evalpin.runs.store import Run, save_run
from evalpin.suite.settings import HarnessSettings, load_config


def harness_of(suite: Suite) -> HarnessSettings | None:
    """A revision from before the setting was written is run with today's."""
    if "harness" in suite.config or AgentCode(suite).kind or isinstance(suite.snapshot, WorkTree):
        return suite.config.get("harness")
    return load_config(WorkTree(suite.project)).get("harness")


def _wanted(suite: Suite, plan: Plan) -> Mapping[str, int]:
    """The fewest trials of each case that was asked for."""
    if plan.assignments is not None:
        return {name: assignment.trials for name, assignment in plan.assignments.items()}
    return dict.fromkeys(pick_cases(suite, plan.pick), plan.trials or suite.trials)


def _selection(suite: Suite, plan: Plan, wanted: Mapping[str, int]) -> Selection:
    if not wanted:
        raise EvalpinError(
            "there is no case to run",
            hint="name the case files with `paths` under [cases] in evals/evalpin.toml",
        )
    selection: Selection = {"pick": sorted(plan.pick), "partial": len(wanted) < len(suite.cases)}
    if plan.stage:
        selection["stage"] = plan.stage
    return selection


def _active(suite: Suite) -> int:
    return sum("skip" not in case.grading for case in suite.cases.values())


class Spending:
    """How often the tool ran, and the trials that it made."""

    def __init__(self) -> None:
        self.runs = self.trials = 0

    def foresee(self, suite: Suite, trials: int) -> None:
        self.runs += 1
        self.trials += trials * _active(suite)


def run_with_harness(
    suite: Suite, settings: HarnessSettings, plan: Plan, controls: Controls, spending: Spending
) -> Run:
    """The tool runs its whole suite, as often as the trials need, and the cases that were asked for are kept."""
    asked = {"--shard": plan.shard, "--resume": plan.resume, "--scheduler": controls.scheduler}
    if refused := next((flag for flag, value in asked.items() if value), None):
        raise EvalpinError(
            f"a harness runs whole and on this machine, so {refused} cannot apply", hint="leave it out"
        )
    code, wanted, meter = AgentCode(suite), _wanted(suite, plan), controls.meter or Meter()
    selection, most = _selection(suite, plan, wanted), max(wanted.values(), default=1)
    header = stamp(code, plan.name, "harness", selection, most)
    stamp_calibration(suite, header)
    kept: Trials = {name: [] for name in wanted}
    models: set[str] = set()
    with Bench(suite.config, controls) as bench:
        while (short := max(wanted[name] - len(trials) for name, trials in kept.items())) > 0:
            # The tool cannot be stopped at a cap, so caps are applied before each of its runs.
            fewest = _active(suite) * (short if takes(settings, TRIALS) else 1)
            if controls.max_calls is not None and meter.calls + fewest > controls.max_calls:
                raise Capped(
                    f"stopped at --max-calls {controls.max_calls}: a run of the harness takes {fewest:,} or more",
                    hint="raise it",
                )
            meter.admit(0, None, controls.max_cost, 1)
            results, where = run_harness(bench, code, settings, short)
            spending.runs += 1
            for trial in results.trials:
                if trial.outcome != "skip":
                    spending.trials += 1
                    meter.admit(1, None, None, 0)
                    meter.charge(trial.cost is not None and {"cost": trial.cost})
            joined, notes = join_cases(suite, results, where, wanted)
            for name, trials in joined.items():
                kept[name] += trials
            header["source"] = results.tool
            header["notes"] += [note for note in notes if note not in header["notes"]]
            models.update(results.models)
        if plan.trials:
            kept = {name: trials[: wanted[name]] for name, trials in kept.items()}
        header["trials"] = max(map(len, kept.values()))
        if unchecked := [name for name in wanted if "checks" in suite.cases[name].grading]:
            header["notes"].append(
                f"The harness grades alone: evalpin did not run the checks of {listed(unchecked, 3)}."
            )
        record = make_record(suite, header, kept, sorted(models), bench.secrets.hide)
    return save_run(suite.project, record, plan.private)


def rehearse_harness(suite: Suite, plan: Plan, spending: Spending) -> Record:
    """Count a run without making it. The record has the shape that the run's would have, and no meaning."""
    wanted = _wanted(suite, plan)
    selection = _selection(suite, plan, wanted)
    header = describe_run(AgentCode(suite), plan.name, REHEARSAL, selection, max(wanted.values()))
    spending.foresee(suite, header["trials"])
    cases = {}
    for name, trials in wanted.items():
        letters = (SKIP if "skip" in suite.cases[name].grading else PASS) * trials
        cases[name] = case_result(suite.cases[name], Graded(letters, {OVERALL: letters}))
    return {**header, "cases": cases}
