"""A step against its baseline: confirmed breaks, real drops and the changed cases."""

from functools import cached_property
from typing import TYPE_CHECKING

from evalpin.analysis.compare import Comparison
from evalpin.analysis.compare_pairs import Move
from evalpin.errors import EvalpinError, Undecided
from evalpin.gates.baseline import Baseline, NoBaseline, previous_run
from evalpin.gates.comparing import compare_step, read_breaks, read_drop
from evalpin.gates.outcomes import Counted, Reading, counted_results, read_failures
from evalpin.gates.results import Changed, Finding
from evalpin.gates.review import review_of
from evalpin.gates.stages import NEED_A_BASELINE, Rule, Verdict, stage_key
from evalpin.gates.steps import Scoped, compares, score_rule
from evalpin.gates.wording import rate_words
from evalpin.pins.drift import listed
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Halted
from evalpin.runs.store import Run

if TYPE_CHECKING:
    from evalpin.gates.applying import Application


class Against:
    def __init__(self, application: "Application", scoped: Scoped, controls: Controls) -> None:
        self.application, self.scoped, self.step = application, scoped, scoped.step
        self.run, self.controls = application.run, controls

    def _own(self, cases: Counted) -> Counted:
        """The held cases are not of this run's suite, to which the baseline is brought."""
        held = self.application.held
        return {name: graders for name, graders in cases.items() if name not in held}

    @cached_property
    def cases(self) -> Counted:
        """Those of the step's report, or else of its first rule."""
        _, cases = max(self.scoped.rules, key=lambda each: each[0]["kind"] == "score")
        return {name: each for name, each in self._own(cases).items() if name in self.run.record["cases"]}

    @cached_property
    def baseline(self) -> Baseline | Undecided:
        """The baseline, or why there is none."""
        return self._baseline_for(self.run)

    def _baseline_for(self, run: Run) -> Baseline | Undecided:
        application, record = self.application, run.record
        base, name = application.terms.base, self.step["compare_to"]
        # Uncommitted work is a change to the commit that it was made on.
        revision = base.origin if base else record["commit"] if record["uncommitted"] else None
        try:
            if name:
                return Baseline(application.today, name, run, before_head=application.releasing)
            if revision:
                return Baseline(application.today, revision, run, revision=True)
        except Undecided as error:
            return error
        except EvalpinError as error:
            return Undecided(error.message, error.hint)
        return Undecided(
            "there is no base to compare with", "pass `--base REV`, or give the step `compare_to`"
        )

    @cached_property
    def comparison(self) -> Comparison | EvalpinError:
        application = self.application
        if not isinstance(self.baseline, Baseline):
            return self.baseline
        if not self.cases:
            return Undecided("the run has none of the step's cases", application.again)
        flags = application.critical, application.excused
        try:
            return compare_step(self.baseline, self.cases, self.controls, *flags, application.vetoes)
        except EvalpinError as error:
            return error

    def changed(self) -> Changed:
        baseline, found = self.baseline, self.comparison
        name, identity = (baseline.name, baseline.identity) if isinstance(baseline, Baseline) else ("", "")
        if isinstance(found, EvalpinError):
            # Such a report shows no changes, so its review must not stand for one that does.
            review = review_of(self.run.record, "", None)
            return Changed(name, None, found.message + f"; {found.hint}" * bool(found.hint), review, self.run)
        return Changed(name, found, "", review_of(self.run.record, identity, found), self.run)

    def findings(self, reports: bool) -> list[Finding]:
        rules = [
            (rule, cases)
            for rule, cases in self.scoped.rules
            if rule["kind"] in NEED_A_BASELINE and (reports or rule["level"] == "block")
        ]
        found = [self._rule(rule, cases) for rule, cases in rules]
        if reports and not any(rule["kind"] == "real_drop" for rule, _ in rules):
            drop: Rule = {**score_rule(self.step), "kind": "real_drop", "text": "real_drop", "level": "warn"}
            if compares(self.step):
                found.append(self._rule(drop, self.cases))
            elif self.step["alert"] and self.cases:
                stage = stage_key(self.application.stage["name"])
                earlier = previous_run(self.application.today, self.run, stage)
                if earlier and (finding := self._drop(drop, self.cases, earlier)).cases:
                    found.append(finding)
        return found

    def _rule(self, rule: Rule, cases: Counted) -> Finding:
        if rule["kind"] == "real_drop":
            found = self.comparison
            return (
                self._unknown(rule, found)
                if isinstance(found, EvalpinError)
                else self._drop(rule, cases, found.a)
            )
        if not isinstance(self.baseline, Baseline):
            return self._unknown(rule, self.baseline)
        try:
            return self.application.finding(self.step, rule, cases, self._breaks)
        except EvalpinError as error:
            return self._unknown(rule, error)

    def _breaks(self, cases: Counted) -> Reading:
        """A held case counts in the base's form, so that deleting or editing it hides no break."""
        own, made = self._own(cases), self.application.held_record
        held = {name: graders for name, graders in cases.items() if name not in own}
        sides = [(self.baseline, own)]
        lacking, broke = list(held), list[str]()
        if held and made:
            lacking = []
            sides.append((self._baseline_for(Run(self.run.path, made)), held))
        for baseline, part in sides:
            if not isinstance(baseline, Baseline):
                raise baseline
            found = read_breaks(baseline, part, self.step["trials"], self.controls)
            lacking, broke = lacking + found.lacking, broke + found.failing
        return Reading(True if broke else None if lacking else False, len(cases), broke, lacking)

    def _drop(self, rule: Rule, cases: Counted, old: Run) -> Finding:
        moves: list[tuple[Reading, Move | None]] = []

        def read(part: Counted) -> Reading:
            reading, move = read_drop(old, self.run, self._own(part))
            held = {name: part[name] for name in part.keys() & self.application.held}
            # They cannot be paired with the baseline, so one that does not pass may hide a drop.
            hidden = read_failures(counted_results(self.application.record, held, None))
            if not reading.fired and (names := sorted({*hidden.failing, *hidden.lacking})):
                reading = reading._replace(fired=None, lacking=names + reading.lacking)
            moves.append((reading, move))
            return reading

        finding = self.application.finding(self.step, rule, cases, read)
        (reading, move), name = moves[0], old.record["name"]
        if not move:
            return finding._replace(message=f"no case is paired with `{name}`", cases=None)
        noise = (
            "more than re-run noise"
            if move.real
            else "within re-run noise"
            if move.delta
            else "no net change"
        )
        noise = "too few changed trials to tell from noise" if move.delta and move.real is None else noise
        words = f"{rate_words(move.before)} → {rate_words(move.after)} since `{name}` on {reading.cases:,} paired, "
        words += noise
        if held := sorted(self.application.held.intersection(reading.lacking)):
            words += f"; the change alters {listed(held, 3)}, which may have dropped"
        elif reading.fired is None:
            words += "; a run is incomplete"
        hint = (
            f"`evalpin attribute {name} {self.run.record['id']}` says what moved it" if reading.fired else ""
        )
        return finding._replace(message=words, hint=hint or finding.hint)

    def _unknown(self, rule: Rule, error: EvalpinError) -> Finding:
        verdict: Verdict = "undecided" if rule["level"] == "block" or isinstance(error, Halted) else "warn"
        if isinstance(error, NoBaseline):
            # Nothing can have broken since a release that does not exist.
            verdict = "warn" if rule["level"] == "block" else "pass"
        message = f"not compared: {error.message}"
        return Finding("baseline", rule["text"], verdict, message, error.hint or "", rule=rule)
