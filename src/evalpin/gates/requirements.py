"""What a release requires: a green nightly for these very pins, a review of its report, and an online result."""

from collections.abc import Callable
from shlex import quote

from evalpin.errors import EvalpinError, Undecided
from evalpin.gates.against import Against
from evalpin.gates.applying import Application
from evalpin.gates.bar import Terms, remembered_bar
from evalpin.gates.baseline import Baseline, NoBaseline
from evalpin.gates.lowering import lowered_gates
from evalpin.gates.releases import flagged_major
from evalpin.gates.results import Applied, Finding, StepResult
from evalpin.gates.review import evidence_of
from evalpin.gates.signoffs import load_signoffs
from evalpin.gates.stages import NIGHTLY, Stage, Verdict, report_step
from evalpin.pins.agent import AgentCode, agent_pin
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.limits import Halted
from evalpin.runs.record import Record
from evalpin.runs.store import Run, list_runs, read_run

GREEN, REVIEWED = "nightly_green", "changed_cases_reviewed"


class Requirements:
    def __init__(self, suite: Suite, stage: Stage, terms: Terms, controls: Controls) -> None:
        self.suite, self.stage, self.terms, self.controls = suite, stage, terms, controls
        self.code = AgentCode(suite)
        service = ""
        if self.code.verified and not self.code.in_tree:
            with Bench(suite.config, controls) as bench:
                service = bench.agent(self.code).service_version()
        self.pins = {"suite": suite.pins["suite"], "agent": agent_pin(self.code.parts(service))}
        self.nightly: Applied | None = None

    def _fits(self, pins: object) -> bool:
        return isinstance(pins, dict) and all(pins[part] == pin for part, pin in self.pins.items())

    def check(self, given: Run | None, launch: Callable[[Stage], Run], major: bool) -> list[Finding]:
        findings = []
        if self.stage["require"]:
            findings += self._of_the_nightly(given, launch)
        if self.stage["online_ab"] != "never":
            findings.append(self._online(major))
        return findings

    def _of_the_nightly(self, given: Run | None, launch: Callable[[Stage], Run]) -> list[Finding]:
        required = self.stage["require"]
        if given and not self._fits(given.record["pins"]):
            message = f"run `{given.record['name']}` is not of the agent and suite in the work tree"
            return [
                Finding(required[0], required[0], "block", message, "leave out `--run`, or name another run")
            ]
        found = self._applied(given) if given else self._recorded()
        if not (found or self.code.kind or "harness" in self.suite.config):
            message = "no recorded run of this agent and suite has all the cases and trials of the nightly"
            hint = "run your tool, then `evalpin record FILE`; `evalpin gate nightly --run latest` shows what it lacks"
            return [Finding(required[0], required[0], "undecided", message, hint)]
        application, applied = found or self._applied(launch(self.terms.bar.gates[NIGHTLY]))
        self.nightly = applied
        findings = [self._green(applied)] * (GREEN in required)
        if REVIEWED in required and findings and findings[0].verdict != "pass":
            message = "the report is reviewed once the nightly is green"
            findings.append(Finding(REVIEWED, REVIEWED, "undecided", message, findings[0].hint))
        elif REVIEWED in required:
            findings.append(self._reviewed(application, applied))
        return findings

    def _applied(self, run: Run) -> tuple[Application, Applied]:
        """A bar that was lowered after the run does not turn it green."""
        terms = self.terms
        stage, then = terms.bar.gates[NIGHTLY], self._ran_under(run.record)
        if then and any(lowered_gates({NIGHTLY: then}, {NIGHTLY: stage}, (self.suite.trials,) * 2)):
            kept = [
                {**step, "name": f"{step['name']} (when it ran)", "artifact": None}
                for step in then["steps"]
                if step not in stage["steps"]
            ]
            stage = {**stage, "steps": [*stage["steps"], *kept]}  # type: ignore[list-item]
        application = Application(self.suite, stage, terms, run, self.controls)
        application.releasing = True
        return application, application.apply(reports=False)

    def _ran_under(self, record: Record) -> Stage | None:
        try:
            bar = remembered_bar(record) if record["selection"].get("stage") == NIGHTLY else None
        except EvalpinError:
            return None
        return bar.gates.get(NIGHTLY) if bar else None

    def _recorded(self) -> tuple[Application, Applied] | None:
        """The newest nightly for these pins, or else the newest run that has all that one would have."""
        project = self.suite.project
        listing = list_runs(project)
        runs = [run for run in listing.runs if run.header["locked"] and self._fits(run.header["pins"])]
        nightlies = [run for run in runs if run.header["selection"].get("stage") == NIGHTLY]
        whole = [run for run in runs if run.complete and not run.header["selection"]["partial"]]
        # Nothing tells that an unverified service is still the one that answered.
        for run in reversed(nightlies or whole) if self.code.verified else ():
            for error in listing.damaged:
                if error.message.partition(".json")[0].rpartition("/")[2][:10] >= run.path.name[:10]:
                    raise error
            application, applied = self._applied(read_run(project, run.path))
            if applied.verdict == "block" or (applied.complete and applied.verdict != "undecided"):
                return application, applied
        return None

    def _green(self, applied: Applied) -> Finding:
        record = applied.run.record
        title = f"run `{record['name']}` of {record['created'][:10]} ({record['id']})"
        if applied.complete and applied.verdict in ("pass", "warn"):
            return Finding(
                GREEN, GREEN, "pass", f"{title} is green" + ", with warnings" * (applied.verdict == "warn")
            )
        verdict: Verdict = "block" if applied.verdict == "block" else "undecided"
        findings = [*applied.findings, *(finding for step in applied.steps for finding in step.findings)]
        lacking = [finding for finding in findings if finding.reading and finding.reading.lacking]
        unfit = [finding for step in applied.steps if not step.complete for finding in step.findings]
        cause = [*(finding for finding in findings if finding.verdict == verdict), *lacking, *unfit][0]
        about = f"`{cause.subject}`: " * (cause.kind == "rule")
        hint = "fix the agent, then run `evalpin gate nightly`" if verdict == "block" else cause.hint
        return Finding(
            GREEN, GREEN, verdict, f"{title} is not green: {about}{cause.message}", hint, cause.cases
        )

    def _reviewed(self, application: Application, applied: Applied) -> Finding:
        step = report_step(self.terms.bar.gates)
        scoped = next(
            (each for each in application.scoped if step and each.step["name"] == step["name"]), None
        )
        if scoped is None or not applied.complete:
            return Finding(
                REVIEWED, REVIEWED, "undecided", "there is no complete report", "run `evalpin gate nightly`"
            )
        signed = [
            (signoff, item)
            for signoff in load_signoffs(self.suite.snapshot, "report").values()
            for item in signoff["signed"]
        ]
        against = Against(application, scoped, self.controls)
        baseline, record = against.baseline, applied.run.record
        if not isinstance(baseline, Baseline | NoBaseline):
            return Finding(REVIEWED, REVIEWED, "undecided", baseline.message, baseline.hint or "")
        evidence = []
        if isinstance(baseline, NoBaseline):
            # Before the first release there was only its own tag for a nightly to compare with.
            application.releasing = False
            baseline = Against(application, scoped, self.controls).baseline
        if isinstance(baseline, Baseline) and (
            against.baseline is not baseline or not baseline.at_hand(against.cases)
        ):
            # A baseline made afresh would flip other flaky cases than the one that the reviewer saw.
            evidence = [evidence_of(record, baseline.identity)]
        matching = [signoff for signoff, item in signed if item.get("evidence") in evidence]
        if not matching:
            changed = against.changed()
            if isinstance(against.comparison, Halted):
                raise against.comparison
            applied.steps.append(StepResult(scoped.step, [], True, changed))
            matching = [signoff for signoff, item in signed if item["digest"] == changed.review.digest]
        if matching:
            return Finding(
                REVIEWED, REVIEWED, "pass", f"approved by {matching[-1]['by']} on {matching[-1]['date']}"
            )
        path = scoped.step["artifact"] or ""
        hint = f"read it, run `evalpin approve report {quote(path)}`, and commit the files that this names"
        if not self.code.verified:
            hint += f"; then pass `--run {record['id']}`, since the service's version is unknown"
        return Finding(REVIEWED, REVIEWED, "block", f"nobody has approved this report: {path}", hint)

    def _online(self, major: bool) -> Finding:
        from evalpin.analysis.online import online_result

        def finding(verdict: Verdict, message: str, hint: str = "") -> Finding:
            return Finding("online_ab", "online_ab", verdict, message, hint)

        why = "every release needs an experiment"
        if self.stage["online_ab"] != "always":
            try:
                flag = "`--major`" if major else (commit := flagged_major(self.suite)) and f"commit {commit}"
            except Undecided as error:
                return finding("undecided", error.message, error.hint or "")
            if not flag:
                return finding("pass", "not needed: no change is flagged as major")
            why = f"{flag} flags a major change"
        result = online_result(self.suite, self.pins)
        hint = (
            "run `evalpin ab` on both arms' judged traffic (see `evalpin ab --help`), and commit its result"
        )
        if result is None:
            return finding("block", f"{why}, and these pins have no online result", hint)
        verdicts: dict[str, Verdict] = {"won": "pass", "lost": "block", "undecided": "undecided"}
        message = f"{why}; the candidate's result is `{result['verdict']}`: {result['reason']}"
        return finding(verdicts[result["verdict"]], message, hint * (result["verdict"] != "won"))
