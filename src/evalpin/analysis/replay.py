"""Measuring the stages between two runs, with as few calls as their stored outputs allow."""

from contextlib import ExitStack
from functools import cached_property

from evalpin.analysis.effects import Stages
from evalpin.analysis.flips import Stage
from evalpin.analysis.scope import Scope
from evalpin.analysis.trees import replayed_agent, suite_of
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench
from evalpin.runner.judges import Judge, JudgeUnusable, judge_identity
from evalpin.runner.limits import Halted
from evalpin.runner.plan import judges_of
from evalpin.runner.run import REHEARSAL
from evalpin.runner.trials import Estimate, Source, Work, measure
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import JUDGE, Record
from evalpin.runs.scores import Graded, is_whole
from evalpin.suite.cases import Case


def _judges_in(result: Graded) -> list[str]:
    return [name.removeprefix(JUDGE) for name in result.graders if name.startswith(JUDGE)]


def _identities(record: Record, rubrics: dict[str, str]) -> dict[str, str]:
    return {
        name: judge_identity(judge["pin"], [rubrics[each] for each in judge["rubrics"]])
        for name, judge in record["judges"].items()
    }


class Replay:
    """With an `estimate`, calls are counted in it and not made, and the stages mean nothing."""

    def __init__(
        self, project: Project, a: Record, b: Record, scope: Scope, bench: Bench, estimate: Estimate | None
    ) -> None:
        self.project, self.a, self.b, self.scope, self.bench, self.estimate = (
            project,
            a,
            b,
            scope,
            bench,
            estimate,
        )
        self.outputs_a, self.outputs_b = Ledger(project, a["id"]), Ledger(project, b["id"])
        # What is learnt here is kept beside the runs' own outputs, so that no call is paid for twice.
        self.regraded_a = Ledger(project, f"{a['id']}.graded", [self.outputs_a])
        self.regraded_b = Ledger(project, f"{b['id']}.graded", [self.outputs_b])
        self.fresh = Ledger(project, f"{b['id']}.fresh")
        # Old cases for which run B's own outputs do not serve.
        self.resampled: set[str] = set()
        self.gap: str | None = None
        self.undecided = False

    @cached_property
    def old(self) -> Suite:
        return suite_of(self.project, self.a)

    @cached_property
    def new(self) -> Suite:
        return (
            self.old if self.a["pins"]["suite"] == self.b["pins"]["suite"] else suite_of(self.project, self.b)
        )

    @cached_property
    def new_judges(self) -> dict[str, Judge]:
        return self.bench.judges(self.new)

    @cached_property
    def agent(self) -> Agent:
        return replayed_agent(self.project, self.b, self.bench)

    def _same(self, name: str, parts: int) -> bool:
        """Whether run B has this old case with the same input (1), or the same input and grading (2)."""
        old, new = self.a["cases"], self.b["cases"]
        return name in self.scope.after and old[name]["digests"][:parts] == new[name]["digests"][:parts]

    def stages(self, regrade_a: bool) -> Stages:
        with ExitStack() as stack:
            for ledger in (self.regraded_a, self.regraded_b, self.fresh):
                stack.enter_context(ledger)
            try:
                return self._stages(regrade_a)
            except Halted:
                raise
            except EvalpinError as error:
                if self.estimate:
                    raise
                return Stages(None, None, None, self.scope.after, None, in_words(error), undecided=True)

    def _stages(self, regrade_a: bool) -> Stages:
        before, after = self.scope.before, self.scope.after
        on_agent, on_rubrics = (
            self._from_record(self.a["rubrics"]),
            self._from_record(self.a["rubrics"] | self.b["rubrics"]),
        )
        open_cases = [name for name in before if name not in on_agent or name not in on_rubrics]
        self.resampled = {
            name
            for name in open_cases
            if not (self._same(name, 1) and self._has(self.b, self.outputs_b, name))
        }
        settled = before.keys() - open_cases
        middle: list[Stage | None] = [on_agent, on_rubrics, {name: after[name] for name in settled}]
        last = dict(after)
        if open_cases:
            _ = self.new_judges  # A judge that both suites have then runs from the newer tree.
            old_judges, swapped = self.bench.judges(self.old), self.bench.judges(self.old, self.new)
            panels = [
                {name: [judges[judge] for judge in _judges_in(before[name])] for name in open_cases}
                for judges in (old_judges, swapped)
            ]
            panels.append({name: self._new_panel(name) for name in open_cases})
            for at, (label, panel) in enumerate(
                zip(("old suite", "new rubrics", "new judges"), panels, strict=True)
            ):
                known = middle[at] or {}
                graded = self._grade(self.old, panel, label, middle[at - 1] if at == 2 else None)
                middle[at] = None if graded is None else {name: known[name] for name in settled} | graded
            if (judged := middle[2]) is not None:
                last |= {name: judged[name] for name in open_cases if self._same(name, 2)}
                edited = [name for name in self.resampled if self._same(name, 1) and not self._same(name, 2)]
                panel = {
                    name: [self.new_judges[judge] for judge in _judges_in(after[name])] for name in edited
                }
                if (regraded := self._grade(self.new, panel, "new cases", None)) is None:
                    middle[2], last = None, dict(after)
                else:
                    last |= regraded
        other_order = self._regrade_a() if regrade_a and (middle[2] is not None) else None
        return Stages(middle[0], middle[1], middle[2], last, other_order, self.gap, self.undecided)

    def _from_record(self, rubrics: dict[str, str]) -> dict[str, Graded]:
        """The old cases for which run B recorded every verdict that the old judges, with these rubrics, give."""
        wanted, recorded = _identities(self.a, rubrics), _identities(self.b, self.b["rubrics"])
        found = {}
        for name, old in self.scope.before.items():
            if not self._same(name, 2):
                continue
            new = self.scope.after[name]
            verdicts = {recorded[judge]: new.graders[JUDGE + judge] for judge in _judges_in(new)}
            judges = _judges_in(old)
            if all(wanted[judge] in verdicts for judge in judges):
                graders = {
                    grader: letters for grader, letters in new.graders.items() if not grader.startswith(JUDGE)
                }
                graders |= {JUDGE + judge: verdicts[wanted[judge]] for judge in judges}
                found[name] = new if graders == new.graders else new.regraded(graders)
        return found

    def _has(self, run: Record, outputs: Ledger, name: str) -> bool:
        trials = (self.scope.trials_before if run is self.a else self.scope.trials_after)[name]
        given = run["cases"][name]["digests"][0]
        return run["source"] == REHEARSAL or all(
            answer_key(name, given, trial) in outputs for trial in trials
        )

    def _new_panel(self, name: str) -> list[Judge]:
        """The new judges that grade an old case."""
        old, new = self.a["judges"], self.b["judges"]
        listed = self.old.cases[name].grading.get("judges")
        if listed is not None and (gone := [judge for judge in listed if judge not in new]):
            # A judge that was renamed or replaced is followed to its successor.
            heirs = _judges_in(self.scope.after[name]) if name in self.scope.after else []
            pins = {old[judge]["pin"] for judge in gone}
            listed += [
                judge for judge in new.keys() - old.keys() if judge in heirs or new[judge]["pin"] in pins
            ]
        omitted = self.scope.omitted.get(name, ())
        return [self.new_judges[judge] for judge in judges_of(listed, new) if JUDGE + judge not in omitted]

    def _grade(
        self, suite: Suite, panel: dict[str, list[Judge]], label: str, previous: Stage | None
    ) -> dict[str, Graded] | None:
        """The new agent's answers to these cases of `suite`, graded. A case with no grader stays as `previous` has it."""
        found: dict[str, Graded] = {}
        stored: list[Work] = []
        fresh: list[Work] = []
        for name, judges in panel.items():
            case = suite.cases[name]
            if judges or "checks" in case.grading:
                (fresh if name in self.resampled else stored).append(Work(case, self._trials(case), judges))
            elif previous is None:
                return None
            else:
                found[name] = previous[name]
        unanswered = any(
            answer_key(w.case.id, w.case.digests.input, t) not in self.fresh for w in fresh for t in w.trials
        )
        agent = self.agent if unanswered and not self.estimate else None
        # An answer that run A also gave keeps the verdict that it had there.
        sources = (
            Source(self.regraded_b, verdicts=[self.regraded_a]),
            Source(self.fresh, agent, self.bench.workspace(suite) if fresh else None, [self.regraded_a]),
        )
        for work, source in zip((stored, fresh), sources, strict=True):
            if (graded := self._measure(work, source, label)) is None:
                return None
            found |= graded
        return found

    def _trials(self, case: Case) -> list[int]:
        return self.scope.trials_after.get(case.id) or list(range(self.b["trials"]))

    def _measure(self, work: list[Work], source: Source, label: str) -> dict[str, Graded] | None:
        if self.estimate:
            self.estimate.add(work, source)
            return {item.case.id: self.scope.before[item.case.id] for item in work}
        try:
            measured = measure(self.bench, work, source, label)
        except JudgeUnusable as error:
            self.gap = self.gap or in_words(error)
            return None
        if all(is_whole(case.outcomes) for case in measured.cases.values()):
            return measured.cases
        if "agent" in measured.gaps:
            raise Undecided(
                f"the new agent gave no answer: {measured.gaps['agent']}", hint="try again when it is back"
            )
        grader, reason = next(iter(measured.gaps.items()))
        self.gap = self.gap or f"judge `{grader.removeprefix(JUDGE)}` gave no verdict ({label}): {reason}"
        return None

    def _regrade_a(self) -> Stage | None:
        before = self.scope.before
        if not all(self._has(self.a, self.outputs_a, name) for name in before):
            return None
        try:
            work = [
                Work(self.old.cases[name], self.scope.trials_before[name], self._new_panel(name))
                for name in before
            ]
        except Undecided:
            return None
        work = [item for item in work if item.judges or "checks" in item.case.grading]
        graded = self._measure(
            work, Source(self.regraded_a, verdicts=[self.regraded_b]), "old agent, new graders"
        )
        return None if graded is None else dict(before) | graded


def in_words(error: EvalpinError) -> str:
    return error.message + (f" ({error.hint})" if error.hint else "")


def stages_from_records(a: Record, b: Record, scope: Scope) -> Stages:
    """For results that another tool made and evalpin cannot make again: what the two records alone can tell."""
    old, new = a["cases"], b["cases"]
    same_graders = all(a["pins"][part] == b["pins"][part] for part in ("judges", "rubrics"))
    shared = {
        name: scope.after[name]
        for name in scope.before
        if name in scope.after and old[name]["digests"][:2] == new[name]["digests"][:2]
    }
    judged: Stage | None = shared if len(shared) == len(scope.before) else None
    same_agent = a["pins"]["agent"] == b["pins"]["agent"]
    if judged is None and same_graders and same_agent:
        judged = scope.before | shared
    on_agent = judged if same_graders else scope.before if same_agent else None
    on_rubrics = judged if a["pins"]["judges"] == b["pins"]["judges"] else None
    gap = "another tool made these results, and evalpin cannot run it (set [harness] in evals/evalpin.toml)"
    return Stages(on_agent, on_rubrics, judged, scope.after, None, gap)
