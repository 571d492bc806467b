"""A stage's steps, applied to a run."""

from collections.abc import Callable
from functools import partial
from shlex import quote

from evalpin.analysis.confirm import Vetoes, find_vetoes
from evalpin.calibration.standing import day
from evalpin.errors import EvalpinError
from evalpin.gates.bar import Terms, remembered_bar, under_base
from evalpin.gates.outcomes import (
    Counted,
    Reading,
    counted_results,
    decide,
    read_failures,
    read_rate,
    verdict_of,
)
from evalpin.gates.results import Applied, Finding, GateResult, StepResult
from evalpin.gates.stages import NEED_A_BASELINE, RATES, Rule, Stage, Step, Verdict, worst
from evalpin.gates.steps import (
    Facts,
    Panel,
    Scoped,
    assignments,
    compares,
    record_facts,
    record_panel,
    scope_step,
    suite_facts,
    suite_panel,
)
from evalpin.gates.vetoes import unseen, unseen_finding, veto_findings
from evalpin.gates.wording import reading_words
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Halted
from evalpin.runs.record import ERROR, FAIL, Record
from evalpin.runs.scores import Graded
from evalpin.runs.store import Run


def scope_steps(
    stage: Stage, terms: Terms, facts: dict[str, Facts], panel: Panel
) -> tuple[list[Scoped], list[StepResult]]:
    """The steps that fit, and the results of those of the base's steps that name what the change removed."""
    if terms.base and terms.base.suite:
        gone = suite_panel(terms.base.suite).models - set(panel.names)
        panel = panel._replace(models=panel.models | gone)
    scoped, unfit = [], []
    for step in stage["steps"]:
        try:
            scoped.append(scope_step(step, facts, panel))
        except EvalpinError as error:
            if terms.bar.own:
                raise
            verdict: Verdict = (
                "undecided" if any(rule["level"] == "block" for rule in step["rules"]) else "warn"
            )
            message = f"the step cannot be applied as {terms.bar.source} has it: {error.message}"
            unfit.append(
                StepResult(step, [Finding("rule", step["name"], verdict, message, terms.hint)], False)
            )
    return scoped, unfit


def facts_of(today: Suite, record: Record) -> dict[str, Facts]:
    """Of every case in the run's suite, so that what a narrower run left out is missed."""
    facts = record_facts(record)
    if not record["selection"]["partial"]:
        return facts
    from evalpin.analysis.trees import suite_of

    suite = today if today.pins["suite"] == record["pins"]["suite"] else suite_of(today.project, record)
    return facts | suite_facts(suite, [case for name, case in suite.cases.items() if name not in facts])


class Application:
    """Without `controls`, nothing is called and no baseline is sought."""

    def __init__(self, today: Suite, stage: Stage, terms: Terms, run: Run, controls: Controls | None) -> None:
        self.today, self.stage, self.terms, self.run, self.controls = today, stage, terms, run, controls
        own = facts_of(today, run.record)
        self.facts, self.held = under_base(own, terms.base)
        self.panel = record_panel(run.record)
        self.scoped, self.unfit = scope_steps(stage, terms, self.facts, self.panel)
        self.critical = {name for side in (own, self.facts) for name, case in side.items() if case.critical}
        self.excused = {name for name, case in self.facts.items() if case.excused_until >= day()}
        # The run with the base's form of each held case.
        self.record: Record = run.record
        self.held_record: Record | None = None
        self.findings: list[Finding] = []
        self.vetoes = Vetoes([], [], [])
        # For a release, a tag on HEAD is the release at hand and not the last one.
        self.releasing = False
        self.again = f"run `evalpin gate {quote(stage['name'])}` again"

    def apply(self, reports: bool = True) -> Applied:
        """Without `reports`, a baseline is sought only where a blocking rule needs it."""
        record = self.run.record
        if not record["locked"]:
            message = f"run `{record['name']}` was made on an unlocked suite, which no gate accepts"
            self.findings.append(
                Finding("run", "run", "block", message, "run `evalpin lock`, then run again")
            )
        self.vetoes = self._vetoes(self.run)
        self.findings += veto_findings(self.vetoes)
        held = self.held_record = self._run_held()
        wanted = {name for scoped in self.scoped for name in scoped.critical} - self.excused
        if lacking := unseen(self.record, wanted - {each.id for each in self.vetoes.vetoes}, self.facts):
            self.findings.append(unseen_finding(lacking, self._lacking_hint(lacking)))
        self.findings += self._skipped_by_the_tool()
        steps = [self._step(scoped, reports) for scoped in self.scoped] + self.unfit
        order = [step["name"] for step in self.stage["steps"]]
        return Applied(
            self.run, sorted(steps, key=lambda s: order.index(s.step["name"])), self.findings, held
        )

    def _vetoes(self, run: Run) -> Vetoes:
        find = partial(find_vetoes, self.today.project, run, critical=self.critical, excused=self.excused)
        try:
            return find(self.controls)
        except Halted:
            # The vetoes that need no re-run still stand.
            return find(None)

    def _skipped_by_the_tool(self) -> list[Finding]:
        """A skip mark in another tool's tests is in no case file, so no review of the suite would show it."""
        skipped = [name for name in sorted(self.critical - self.excused) if self.facts[name].skipped]
        cases = self.today.cases if skipped else {}
        if not (names := [name for name in skipped if name in cases and "skip" not in cases[name].grading]):
            return []
        return [unseen_finding(names, "run these cases, or give them `skip: true` in the suite")]

    def _run_held(self) -> Record | None:
        base, record = self.terms.base, self.run.record
        if not (self.held and base and base.suite and self.controls):
            return None
        from evalpin.analysis.trees import replayed_agent
        from evalpin.gates.crossing import cross, is_foreign

        project = self.today.project
        cases = {name: case for name, case in record["cases"].items() if name not in self.held}
        self.record = {**record, "cases": cases}
        plan = assignments(self.scoped, self.facts, suite_panel(base.suite), record["trials"])
        wanted = {name: each for name, each in plan.items() if name in self.held}
        if not wanted or is_foreign(record):
            return None
        try:
            made = cross(record, partial(replayed_agent, project, record), base.suite, wanted, self.controls)
        except EvalpinError as error:
            verdict: Verdict = "undecided" if isinstance(error, Halted) else "warn"
            message = f"the base's form of {listed(sorted(wanted), 3)} was not run: {error.message}"
            self.findings.append(Finding("weakening", "weakening", verdict, message, self.terms.hint))
            return None
        cases |= made["cases"]
        vetoes = self._vetoes(Run(self.run.path, made))
        told = {each.id for each in self.vetoes.vetoes}
        self.findings += [f for f in veto_findings(vetoes, self.terms.hint) if told.isdisjoint(f.cases or ())]
        return made

    def _lacking_hint(self, names: list[str]) -> str:
        if self.held.intersection(names):
            return self.terms.hint
        return f"see why with `evalpin show {self.run.record['id']}`, then {self.again}"

    def _step(self, scoped: Scoped, reports: bool) -> StepResult:
        step = scoped.step
        findings = [
            self._rule(scoped, *each) for each in scoped.rules if each[0]["kind"] not in NEED_A_BASELINE
        ]
        complete = not any(finding.reading and finding.reading.lacking for finding in findings)
        needy = [rule for rule in step["rules"] if rule["kind"] in NEED_A_BASELINE]
        if self.controls is None:
            for rule in needy:
                verdict = verdict_of(rule, Reading(None, 0, [], []))
                findings.append(Finding("baseline", rule["text"], verdict, "it needs a baseline", rule=rule))
        if self.controls is None or not (needy or (reports and (compares(step) or step["alert"]))):
            return StepResult(step, findings, complete)
        from evalpin.gates.against import Against

        against = Against(self, scoped, self.controls)
        findings += against.findings(reports)
        complete &= not any(finding.reading and finding.reading.lacking for finding in findings)
        return StepResult(step, findings, complete, against.changed() if reports and compares(step) else None)

    def _rule(self, scoped: Scoped, rule: Rule, cases: Counted) -> Finding:
        step = scoped.step
        if rule["kind"] == "any_critical_case_fails":
            return self._critical_rule(rule, cases)

        def read(part: Counted) -> Reading:
            results = counted_results(self.record, part, step["trials"], rule["k"])
            if rule["kind"] == "any_failure":
                return read_failures(self._crashes(scoped) | results)
            return read_rate(rule, results)

        finding = self.finding(step, rule, cases, read)
        if rule["kind"] == "judge" and rule["judge"] in self.panel.silent:
            hint = f"record results that have a score named `{rule['judge']}`, or remove the rule"
            message = f"the results have no verdict of `{rule['judge']}`"
            return finding._replace(message=message, hint=hint, cases=None)
        if finding.verdict == "pass" and rule["kind"] in RATES and rule["level"] == "block":
            return self._undiluted(finding, rule, cases, read)
        return finding

    def _undiluted(
        self, finding: Finding, rule: Rule, cases: Counted, read: Callable[[Counted], Reading]
    ) -> Finding:
        """New cases that pass can lift a rate over its bar while the old ones break."""
        if not (self.terms.base and self.terms.base.suite):
            return finding
        known = self.terms.base.suite.index.digests().keys() - self.excused
        reading = read({name: graders for name, graders in cases.items() if name in known})
        if not reading.fired:
            return finding
        return finding._replace(
            verdict="warn",
            message=f"{finding.message}; without the cases that the change adds, {reading_words(rule, reading)}",
            cases={name: self._failed_grader(name, cases[name]) for name in reading.failing},
        )

    def _crashes(self, scoped: Scoped) -> dict[str, Graded]:
        """A crash has no structure either, whatever checks the case has."""
        cases, trials = self.record["cases"], scoped.step["trials"]
        return {
            name: Graded(outcomes, {})
            for name in scoped.cases
            if name in cases and name not in self.excused
            if ERROR in (outcomes := cases[name]["outcomes"][:trials])
        }

    def finding(self, step: Step, rule: Rule, cases: Counted, read: Callable[[Counted], Reading]) -> Finding:
        excused = [] if rule["level"] == "show" else sorted(self.excused & cases.keys())
        cases = {name: graders for name, graders in cases.items() if name not in excused}
        verdict, reading, untrusted = decide(rule, self.record, cases, read)
        message, hint = reading_words(rule, reading), ""
        message += f"; known failures left out: {listed(excused, 3)}" * bool(excused and cases)
        if untrusted:
            message += f"; {listed(untrusted)} cannot block, not being calibrated"
            hint = f"run `evalpin calibrate {quote(untrusted[0])}`"
        elif reading.fired:
            hint = f"fix the agent; `evalpin show {self.run.record['id']} --all` lists the failing cases"
        elif reading.fired is None:
            hint = self._lacking_hint(reading.lacking)
        blamed = {
            name: self._failed_grader(name, cases.get(name, []))
            for name in (reading.failing if reading.fired else reading.lacking)
        }
        return Finding("rule", rule["text"], verdict, message, hint, blamed, rule, reading)

    def _failed_grader(self, name: str, graders: list[str]) -> str | None:
        letters = case["graders"] if (case := self.record["cases"].get(name)) else {}
        return next((grader for grader in graders if FAIL in letters.get(grader, "")), None)

    def _critical_rule(self, rule: Rule, cases: Counted) -> Finding:
        """The vetoes stand with or without the rule; it reports them under its step."""
        own = [f for f in self.findings if f.kind == "veto" and not cases.keys().isdisjoint(f.cases or ())]
        verdict = worst(*(finding.verdict for finding in own))
        names = [name for f in own if f.verdict == verdict for name in f.cases or () if name in cases]
        what = {"block": "failed", "undecided": "cannot be told", "warn": "failed without a veto"}
        total = f"{len(cases):,} critical case{'s' * (len(cases) != 1)}"
        message = (
            f"{len(names):,} of {total} {what[verdict]}: {listed(names, 5)}" if names else f"{total} passed"
        )
        return Finding("rule", rule["text"], verdict, message, rule=rule)


def judge_record(today: Suite, run: Run) -> list[GateResult]:
    """What a record alone tells under the gates that it ran under: for its stage, or for each that it covers."""
    if not (bar := remembered_bar(run.record)):
        return []
    results, own = [], run.record["selection"].get("stage")
    for key, stage in bar.gates.items():
        if stage["steps"] and own in (key, None):
            applied = Application(today, stage, Terms(bar, None, [], "", []), run, None).apply()
            if own or applied.complete:
                results.append(GateResult(stage["name"], bar.source, [], applied, None, [], None, [], []))
    return results
