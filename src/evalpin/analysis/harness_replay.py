"""Measuring the stages between two runs of another tool, which can only be run whole."""

from collections.abc import Sequence
from functools import cached_property

from evalpin.analysis.effects import Stages
from evalpin.analysis.flips import Stage, find_flips
from evalpin.analysis.harness import Spending, run_with_harness
from evalpin.analysis.harness_trees import SUITE_PARTS, Inseparable, join
from evalpin.analysis.replay import in_words, stages_from_records
from evalpin.analysis.scope import Scope
from evalpin.analysis.trees import agent_code_of, suite_of
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Halted
from evalpin.runner.plan import Assignment, Plan
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import MISSING, UNGRADED, Record
from evalpin.runs.scores import graded
from evalpin.runs.store import list_runs, read_run
from evalpin.suite.settings import HarnessSettings

_STEPS = ("agent", *SUITE_PARTS)


class HarnessReplay:
    """The last changed part's stage is run B itself; each one before it is a run in a temporary tree.

    Without `controls`, those runs are counted in `spending` and not made, and the stages mean nothing.
    """

    def __init__(
        self,
        project: Project,
        runs: tuple[Record, Record],
        scope: Scope,
        today: HarnessSettings | None,
        controls: Controls | None,
        spending: Spending,
    ) -> None:
        self.project, self.scope, self.today = project, scope, today
        self.a, self.b = runs
        self.controls, self.spending = controls, spending
        self.gaps: list[str] = []
        self.undecided = False
        # The run behind each step's stage.
        self.made: dict[str, Record] = {}
        self._ledgers: dict[str, Ledger] = {}

    def stages(self, changed: Sequence[str]) -> Stages:
        before, after = self.scope.before, self.scope.after
        if not changed:
            return Stages(after, after, after, after)
        old, new = self.a["cases"], self.b["cases"]
        untouched = [
            name for name in before if name in after and old[name]["digests"][:2] == new[name]["digests"][:2]
        ]
        # Where cases were only added or tagged, run B has already answered the old ones.
        last = changed[-2] if changed[-1] == "cases" and changed[1:] and len(untouched) == len(before) else ""
        stages: dict[str, Stage | None] = {}
        current: Stage | None = before
        for step in _STEPS[:-1]:
            if step in (last, changed[-1]):
                current, self.made[step] = {name: after.get(name, before[name]) for name in before}, self.b
                if changed[-1] != "cases":
                    current = after
            elif step in changed:
                try:
                    current = self._stage(step)
                except _NoHarness:
                    self.made.clear()
                    return stages_from_records(self.a, self.b, self.scope)
            stages[step] = current
        # A case that was not edited cannot have been moved by the edits, so what moved it is the re-run.
        cases = (
            after | {name: current[name] for name in untouched} if current and "cases" in changed else after
        )
        gap = "; ".join(dict.fromkeys(self.gaps)) or None
        return Stages(stages["agent"], stages["rubrics"], stages["judges"], cases, None, gap, self.undecided)

    @cached_property
    def _agent(self) -> AgentCode:
        code = agent_code_of(self.project, self.b)
        if code.parts()["env"] != self.b["agent"]["parts"]["env"]:
            raise Undecided(
                f"run `{self.b['name']}` was made with other values of {', '.join(code.settings.get('env', []))}",
                hint="set them as they were, then try again",
            )
        return code

    @cached_property
    def _suites(self) -> tuple[Suite, Suite]:
        return suite_of(self.project, self.a), suite_of(self.project, self.b)

    def _stage(self, step: str) -> Stage | None:
        """The old cases, with every part up to `step` new."""
        try:
            settings = self._agent.suite.config.get("harness") or self.today
            if settings is None:
                raise _NoHarness
            old, new = self._suites
            sources = {part: new if _STEPS.index(part) <= _STEPS.index(step) else old for part in SUITE_PARTS}
            run = self._run(join(self._agent, sources, f"the tree for the {step} step"), settings, step)
        except Inseparable as cause:
            self.gaps.append(str(cause))
            return None
        except Halted:
            raise
        except EvalpinError as error:
            if self.today is None:
                raise _NoHarness from None
            if self.controls is None:
                raise
            self.gaps.append(in_words(error))
            self.undecided = True
            return None
        if run is None:
            return self.scope.before
        stage = {name: graded(run["cases"][name]) for name in self.scope.before}
        if lacking := [
            name
            for name, case in stage.items()
            if not case.tally[1] or {MISSING, UNGRADED} & set(case.outcomes)
        ]:
            self.gaps.append(f"the harness's run for the {step} step has no outcome for {listed(lacking, 3)}")
            self.undecided = True
            return None
        self.made[step] = run
        return stage

    def _run(self, suite: Suite, settings: HarnessSettings, step: str) -> Record | None:
        name = f"{step} step towards {self.b['id']}"
        for kept in reversed(list_runs(self.project, private=True).runs):
            if (
                kept.complete
                and kept.header["name"] == name
                and kept.header["pins"]["suite"] == suite.pins["suite"]
            ):
                record = read_run(self.project, kept.path).record
                if record["cases"].keys() >= self.scope.before.keys():
                    return record
        trials = self.b["trials"]
        if self.controls is None:
            self.spending.foresee(suite, trials)
            return None
        plan = Plan(
            name, trials, assignments=dict.fromkeys(self.scope.before, Assignment(trials)), private=True
        )
        return run_with_harness(suite, settings, plan, self.controls, self.spending).record

    def notes(self, stages: Stages) -> list[str]:
        """What sampling the agent anew at each step does to the answer."""
        notes = []
        earlier, start = self.a, self.scope.before
        for step, run in self.made.items():
            end = getattr(stages, step)
            if end is None:
                continue
            flipped = sorted(flip.id for flips in find_flips(start, end) for flip in flips)
            pairs = {name: (self._answers(earlier, name), self._answers(run, name)) for name in flipped}
            same = [name for name, (was, now) in pairs.items() if was == now and None not in was]
            if step == "agent" and same:
                notes.append(
                    f"{listed(same, 5)} flipped in the agent step with the same answers: a judge is unsteady, or "
                    "grading code is pinned as part of the agent (list it in a judge's `paths`)."
                )
            if step != "agent" and (unsure := [name for name in flipped if name not in same]):
                notes.append(
                    f"The answers to {listed(unsure, 5)} are not known to be the same across the {step} step, "
                    "so that flip may be the agent's re-run noise."
                )
            earlier, start = run, end
        if self.made.keys() - {"agent"}:
            notes.insert(
                0, "The harness samples the agent anew at each step, so every step holds re-run noise."
            )
        return notes

    def _answers(self, run: Record, name: str) -> list[object]:
        case = run["cases"][name]
        ledger = self._ledgers.setdefault(run["id"], Ledger(self.project, run["id"]))
        found = (
            ledger.get(answer_key(name, case["digests"][0], n)) or {} for n in range(len(case["outcomes"]))
        )
        return [answer.get("output", answer.get("error")) for answer in found]


class _NoHarness(Exception):
    """Neither run B's tree nor today's says how to run the tool."""
