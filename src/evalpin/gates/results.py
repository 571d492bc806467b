"""What a gate found."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from evalpin.gates.outcomes import Reading
from evalpin.gates.stages import Rule, Step, Verdict, worst
from evalpin.gates.weakening import Alteration
from evalpin.runs.record import Record
from evalpin.runs.store import Run

if TYPE_CHECKING:
    from evalpin.analysis.attribution import Attribution
    from evalpin.analysis.compare import Comparison

EXIT_STATUS = {"pass": 0, "warn": 0, "block": 1, "undecided": 3}


class Finding(NamedTuple):
    """One line of a gate's report."""

    # `rule`, `veto`, `verify`, `run`, `weakening`, `baseline`, `budget` or a release's requirement.
    kind: str
    subject: str
    verdict: Verdict
    message: str
    # What to type next.
    hint: str = ""
    # The cases at fault, and the grader to ask for the reason, by case.
    cases: dict[str, str | None] | None = None
    rule: Rule | None = None
    reading: Reading | None = None


class Review(NamedTuple):
    """What a sign-off of a report is bound to."""

    digest: str
    evidence: str


class Changed(NamedTuple):
    """A step's changed-cases report."""

    against: str
    # None where there is no baseline; `why_not` then says why.
    comparison: "Comparison | None"
    why_not: str
    review: Review
    run: Run


class StepResult(NamedTuple):
    step: Step
    findings: list[Finding]
    complete: bool
    changed: Changed | None = None

    @property
    def verdict(self) -> Verdict:
        return worst(*(finding.verdict for finding in self.findings))


class Applied(NamedTuple):
    """A stage's steps on one run."""

    run: Run
    steps: list[StepResult]
    # Vetoes, and what is wrong with the run itself.
    findings: list[Finding]
    # The base's form of the cases that the change may not alter yet, on this run's agent.
    held: Record | None = None

    @property
    def verdict(self) -> Verdict:
        return worst(*(each.verdict for each in self.findings), *(step.verdict for step in self.steps))

    @property
    def complete(self) -> bool:
        return all(step.complete for step in self.steps)


class Alert(NamedTuple):
    owner: str
    # `command` or `webhook`; None where neither is set up.
    channel: str | None
    failure: str | None


class GateResult(NamedTuple):
    stage: str
    # Where the gates that applied came from, in words.
    gates_from: str
    # Of `verify`, the change's weakenings and a release's requirements.
    findings: list[Finding]
    applied: Applied | None
    # For a release: the nightly that it rests on.
    nightly: Applied | None
    # What the change does to the test, each with who approved it.
    altered: list[tuple[Alteration, str | None]]
    attribution: "Attribution | None"
    notes: list[str]
    alerts: list[Alert]

    def every_finding(self) -> Iterator[tuple[str, Finding]]:
        """Each with its step's name, or empty text; vetoes first."""
        yield from (("", finding) for finding in (self.applied.findings if self.applied else ()))
        yield from (("", finding) for finding in self.findings)
        for step in self.applied.steps if self.applied else ():
            yield from ((step.step["name"], finding) for finding in step.findings)

    @property
    def verdict(self) -> Verdict:
        return worst(*(finding.verdict for _, finding in self.every_finding()))

    @property
    def status(self) -> int:
        return EXIT_STATUS[self.verdict]

    @property
    def reports(self) -> list[tuple[Step, Changed]]:
        stages = [each for each in (self.nightly, self.applied) if each]
        return [(step.step, step.changed) for each in stages for step in each.steps if step.changed]
