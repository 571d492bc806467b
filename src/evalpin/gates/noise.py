"""The noise audit: how often each rule would stop a change that did nothing."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalpin.calibration.standing import day
from evalpin.errors import Undecided
from evalpin.gates.odds import TOLERATED, Odds, odds_of
from evalpin.gates.outcomes import Counted, counted_result, without
from evalpin.gates.stages import GATES, Gates, Rule, Stage, Step, find_stage, load_gates, no_gates
from evalpin.gates.steps import (
    Scoped,
    scope_step,
    score_rule,
    step_trials,
    suite_facts,
    suite_panel,
)
from evalpin.gates.wording import rate_words
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runs.record import ERROR, FAIL, IMPORTED, JUDGE, PASS, Header, Record
from evalpin.runs.scores import is_complete
from evalpin.runs.store import Listed, list_runs, read_run

if TYPE_CHECKING:
    from evalpin.runner.bench import Controls

_VERSIONS, _RUNS = 5, 30
# Of a rule's cases, the share that must have two recorded trials.
_COVERED = 0.8


class RuleNoise(NamedTuple):
    stage: str
    # Empty for a stage's vetoes.
    step: str
    rule: Rule
    # The model judges that it counts.
    judges: list[str]
    cases: int
    trials: int
    # None where no runs tell.
    odds: Odds | None = None
    runs: int = 0
    recorded_trials: int = 0
    agent: str = ""

    @property
    def audited(self) -> bool:
        """A confirmed break is no rate, and its false alarms are bounded whatever grades it."""
        return (
            bool(self.judges) and self.rule["level"] == "block" and self.rule["kind"] != "any_confirmed_break"
        )

    @property
    def too_noisy(self) -> bool:
        return self.audited and (self.odds is None or self.odds.high > TOLERATED)

    def complaint(self) -> tuple[str, str]:
        rule, odds = self.rule, self.odds
        start = f"{GATES}:{rule['line']}: `block_if: {rule['text']}` rests on a judge, and "
        record = "run `evalpin noise --run` and commit its records"
        if odds is None:
            return (
                start + "no runs tell how often it would block an innocent change",
                f"{record}, or make the rule `warn_if`",
            )
        message = (
            f"{start}may block {rate_words(odds.high, TOLERATED)} of innocent changes, over the limit of "
            f"{TOLERATED:.0%} (estimate {rate_words(round(odds.chance, 3))}, from {self.recorded_trials:,} trials)"
        )
        fixes = ["make the rule `warn_if`"]
        if odds.supported_bar:
            message += f"; its {self.cases:,} cases support a bar of {rate_words(odds.supported_bar)}"
            fixes.append(f"lower the bar to {rate_words(odds.supported_bar)}")
        if odds.cases_needed and odds.higher_bar:
            message += f", and {rate_words(odds.higher_bar)} needs about {odds.cases_needed:,} cases"
        return message, ", or ".join(fixes + [record] * (odds.chance <= TOLERATED))


class Audit:
    def __init__(self, suite: Suite) -> None:
        self.suite, self.facts, self.panel = suite, suite_facts(suite), suite_panel(suite)
        self.default_trials = suite.trials
        self.excused = {name for name, case in self.facts.items() if case.excused_until >= day()}
        self.digests = suite.index.digests()
        self.read = cache(self._read)
        code, versions = AgentCode(suite).code, dict[str, list[Listed]]()
        for run in reversed(list_runs(suite.project).runs):
            versions.setdefault(run.header["pins"]["agent"], []).append(run)
        # Today's agent first, then the newest.
        self.versions = sorted(
            versions.values(), key=lambda runs: runs[0].header["agent"]["parts"]["code"] != code
        )

    def _read(self, path: Path) -> Record:
        return read_run(self.suite.project, path).record

    def rows(self, gates: Gates, only_audited: bool = False) -> Iterator[RuleNoise]:
        for stage in gates.values():
            steps = [scope_step(step, self.facts, self.panel) for step in stage["steps"]]
            wanted = [
                (scoped.step, rule, cases)
                for scoped in steps
                for rule, cases in scoped.rules
                if rule["level"] != "show" and rule["kind"] != "any_critical_case_fails"
            ]
            for step, rule, cases in wanted:
                row = self._row(stage, step, rule, cases)
                if row.cases and (row.audited or not only_audited):
                    yield self._measured(row, cases)
            if not only_audited:
                yield from self._vetoes(stage, steps)

    def _row(self, stage: Stage, step: Step, rule: Rule, cases: Counted) -> RuleNoise:
        graders = {grader for own in cases.values() for grader in own}
        judges = sorted({grader.partition(":")[2] for grader in graders if self.panel.judged(grader)})
        size = len(cases.keys() - self.excused)
        return RuleNoise(
            stage["name"], step["name"], rule, judges, size, step_trials(step, self.default_trials)
        )

    def _vetoes(self, stage: Stage, steps: list[Scoped]) -> Iterator[RuleNoise]:
        """A model judge's veto needs a re-run to confirm it, so only checks and crashes are counted."""
        graders = {name: self.facts[name].graders for scoped in steps for name in scoped.critical}
        cases = without(graders, {JUDGE + name for name in self.panel.models})
        if cases.keys() - self.excused:
            step = max(
                (s.step for s in steps if s.critical), key=lambda s: step_trials(s, self.default_trials)
            )
            kind = "any_critical_case_fails"
            rule: Rule = {
                **score_rule(step),
                "kind": kind,
                "text": kind,
                "level": "block",
                "line": stage["line"],
            }
            yield self._measured(self._row(stage, step, rule, cases)._replace(step=""), cases)

    def _measured(self, row: RuleNoise, cases: Counted) -> RuleNoise:
        """On the newest version that the rule usually lets through: one that it stops is not innocent."""
        cases = {name: graders for name, graders in cases.items() if name not in self.excused}
        found = []
        for runs in self.versions[:_VERSIONS]:
            if (measured := self._on(row, cases, runs)).odds:
                found.append(measured)
                if measured.odds.chance < 0.5:
                    return measured
        return found[0] if found else row

    def _on(self, row: RuleNoise, cases: Counted, runs: list[Listed]) -> RuleNoise:
        judges = {
            grader.partition(":")[2] for own in cases.values() for grader in own if grader.startswith(JUDGE)
        }
        pooled: dict[str, str] = dict.fromkeys(cases, "")
        seen: set[str] = set()
        used = 0
        for run in runs[:_RUNS]:
            # A regraded or merged run repeats the trials of others.
            origins = {run.header["id"], *run.header["reused"]}
            if origins & seen or not all(self._same_judge(run.header, name) for name in judges):
                continue
            seen |= origins
            more = self._outcomes(self.read(run.path), cases, row.rule)
            used += any(more.values())
            for name, outcomes in more.items():
                pooled[name] += outcomes
        rule = row.rule
        told = [outcomes for outcomes in pooled.values() if len(outcomes) >= max(2, rule["k"])]
        if len(told) < _COVERED * len(cases):
            return row
        odds = odds_of(rule, told, row.trials, len(cases))
        agent = runs[0].header["labels"]["agent"]
        return row._replace(odds=odds, runs=used, recorded_trials=sum(map(len, told)), agent=agent)

    def _same_judge(self, run: Header, name: str) -> bool:
        summary, judge = self.suite.summary, run["judges"].get(name)
        return bool(
            judge
            and judge["pin"] == summary["judges"][name]["pin"]
            and all(run["rubrics"].get(rubric) == summary["rubrics"][rubric] for rubric in judge["rubrics"])
        )

    def _outcomes(self, record: Record, cases: Counted, rule: Rule) -> dict[str, str]:
        found = {}
        for name, graders in cases.items():
            case = record["cases"].get(name)
            if not case or case["digests"][:2] != list(self.digests[name][:2]):
                continue
            if theirs := [grader for grader in case["graders"] if grader.startswith(IMPORTED)]:
                # Only a record tells what another tool calls its graders.
                graders = (
                    [IMPORTED + rule["judge"]]
                    if rule["kind"] == "judge"
                    else [
                        grader
                        for grader in theirs
                        if not self.panel.judged(grader) or JUDGE + grader.partition(":")[2] in graders
                    ]
                )
            outcomes = counted_result(case, graders, None).outcomes
            found[name] = "".join(letter for letter in outcomes if letter in (PASS, FAIL, ERROR))
        return found


def audit_gates(
    suite: Suite, stage: str | None = None, controls: "Controls | None" = None, trials: int | None = None
) -> list[RuleNoise]:
    """With `controls`, the suite is first run twice."""
    gates = load_gates(suite.snapshot)
    if gates is None:
        raise no_gates()
    if stage:
        gates = {stage: find_stage(gates, stage)}
    rows = list(Audit(suite).rows(gates))
    if controls is None or not rows:
        return rows
    from evalpin.analysis.launch import launch
    from evalpin.runner.plan import Plan

    plan = Plan("noise", trials or max(row.trials for row in rows))
    for _ in range(2):
        if not is_complete((run := launch(suite, plan, controls)).record):
            raise Undecided("a run is incomplete", hint=f"see why with `evalpin show {run.record['id']}`")
    return list(Audit(suite).rows(gates))
