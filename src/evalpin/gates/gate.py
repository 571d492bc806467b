"""Running a stage of gates.yml."""

import time
from functools import partial
from typing import TYPE_CHECKING

from evalpin.errors import EvalpinError, Undecided
from evalpin.gates.applying import Application, scope_steps
from evalpin.gates.bar import Terms, terms_of, under_base, weakening_findings
from evalpin.gates.results import Applied, Finding, GateResult
from evalpin.gates.stages import GATES, LAST_RELEASE, PULL_REQUEST, Stage, find_stage, load_gates, stage_key
from evalpin.gates.steps import assignments, step_error, suite_facts, suite_panel
from evalpin.gates.verify import BAD_GATES, Verification, verify_suite
from evalpin.gates.weakening import Alteration
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Capped, Meter
from evalpin.runner.plan import Plan
from evalpin.runs.scores import is_complete
from evalpin.runs.store import Run, find_run, open_run, save_run

if TYPE_CHECKING:
    from evalpin.analysis.attribution import Attribution


def run_stage(
    project: Project,
    name: str,
    controls: Controls | None = None,
    *,
    base: str | None = None,
    run: str | None = None,
    major: bool = False,
) -> GateResult:
    """Verify the work tree, then run the stage, or apply it to the record that `run` names."""
    started, controls = time.monotonic(), controls or Controls()
    controls = controls._replace(meter=_Meter())
    suite = Suite(WorkTree(project))
    verification = verify_suite(suite, base=base)
    own = load_gates(suite.snapshot) or {}
    given = open_run(project, run) if run else None
    terms = terms_of(suite, name, verification.base, given and given.record)
    # The gates may fit no longer only because of what the change removed, which is then the thing to report.
    removals = any(each.kind.startswith(("case_", "judge_removed")) for each in terms.pending)
    for problem in verification.problems:
        if problem.kind == BAD_GATES and not removals:
            raise EvalpinError(problem.message, problem.hint)
    stage = find_stage(terms.bar.gates, name)
    _check_baselines(project, stage)
    # More time lowers no bar, so the change's own budget holds.
    if budget := own.get(stage_key(name), stage)["budget"]:
        controls = controls._replace(deadline=started + budget)

    gate = _Gate(suite, stage, terms, controls)
    gate.findings += _verify_findings(verification) + weakening_findings(terms)
    if given or _fit_to_run(verification):
        try:
            gate.run(given, major)
        except Undecided as error:
            gate.findings.append(Finding("run", "run", "undecided", error.message, error.hint or ""))
    gate.findings[:0] = gate.cut_short(budget)
    result = gate.result(gate.attribution(given))
    if any(step["alert"] for step in stage["steps"]):
        from evalpin.gates.alerts import send_alerts

        result.alerts.extend(send_alerts(suite, stage, result))
    return result


def _check_baselines(project: Project, stage: Stage) -> None:
    """Before any call is paid for. What a shallow clone lacks is no mistake in the file."""
    repository = project.repository
    for step in stage["steps"]:
        name = step["compare_to"]
        if (
            name
            and name != LAST_RELEASE
            and not (repository.shallow or repository.find(name) or find_run(project, name))
        ):
            cause = f"`{name}` is neither `{LAST_RELEASE}`, a run nor a revision"
            raise step_error(step, "compare_to", cause, f"correct it, or {repository.fetch_hint(name)}")


def _fit_to_run(verification: Verification) -> bool:
    """No run is paid for while the lock or a calibration is stale: it would have to be made again."""
    stale = any(problem.kind.startswith("calibration") for problem in verification.problems)
    return not (stale or verification.drift.problems)


def _verify_findings(verification: Verification) -> list[Finding]:
    return [
        Finding("verify", "verify", "block", problem.message, problem.hint)
        for problem in verification.problems
        # The first is settled by applying the base; the second is about a rule that can only warn.
        if problem.kind not in ("weakening", "unproven_rule")
    ]


class _Meter(Meter):
    """Remembers whether it refused a call."""

    refused = False

    def admit(self, calls: int, max_calls: int | None, max_cost: float | None, patience: int) -> None:
        try:
            super().admit(calls, max_calls, max_cost, patience)
        except Capped:
            self.refused = True
            raise


class _Gate:
    def __init__(self, suite: Suite, stage: Stage, terms: Terms, controls: Controls) -> None:
        self.suite, self.stage, self.terms, self.controls = suite, stage, terms, controls
        self.findings: list[Finding] = []
        self.notes = list(terms.notes)
        self.applied: Applied | None = None
        self.nightly: Applied | None = None

    def run(self, given: Run | None, major: bool) -> None:
        if self.stage["steps"]:
            run = given or self.launch(self.stage)
            self.applied = Application(self.suite, self.stage, self.terms, run, self.controls).apply()
            if run.record["pins"]["suite"] != self.suite.pins["suite"] or (
                given and self._other_agent(given)
            ):
                self.notes.append(
                    "The run is not of the agent and suite in the work tree; the verdict is the run's."
                )
        if self.stage["require"] or self.stage["online_ab"] != "never":
            from evalpin.gates.requirements import Requirements

            requirements = Requirements(self.suite, self.stage, self.terms, self.controls)
            self.findings += requirements.check(given, self.launch, major)
            self.nightly = requirements.nightly
        if major and self.stage["online_ab"] == "never":
            self.notes.append(f"`--major` has no effect: stage `{self.stage['name']}` has no `online_ab`.")

    def _other_agent(self, run: Run) -> bool:
        return AgentCode(self.suite).code != run.record["agent"]["parts"]["code"]

    def cut_short(self, budget: float | None) -> list[Finding]:
        """Trials that a budget or a cap left out never pass, even in steps that only warn."""
        controls, meter, applied = self.controls, self.controls.meter, self.applied
        findings = [finding for _, finding in self.result(None).every_finding()]
        if not any(each.verdict == "undecided" for each in findings) and (
            not applied or is_complete(applied.run.record)
        ):
            return []
        if controls.deadline is not None and time.monotonic() >= controls.deadline:
            message = f"the stage's time budget of {budget:g} seconds ran out"
            hint = f"pass `--jobs N`, sample fewer cases, or raise `budget` under `{self.stage['name']}` in {GATES}"
        elif isinstance(meter, _Meter) and meter.refused:
            message, hint = "a cap on calls or cost stopped the stage", "raise `--max-calls` or `--max-cost`"
        else:
            return []
        return [Finding("budget", "budget", "undecided", message, hint)]

    def _plan(self, suite: Suite, stage: Stage, terms: Terms) -> Plan:
        own, panel = suite_facts(suite), suite_panel(suite)
        facts, _ = under_base(own, terms.base)
        scoped, _ = scope_steps(stage, terms, facts, panel)
        trials = suite.trials
        if terms.base and terms.base.suite and any(each.kind == "trials_lowered" for each in terms.pending):
            trials = terms.base.suite.trials
        wanted = assignments(scoped, facts, panel, trials)
        if not (wanted := {name: each for name, each in wanted.items() if name in own}):
            raise Undecided(f"no step of {terms.bar.source} fits the suite any more", terms.hint)
        key = stage_key(stage["name"])
        return Plan(key, assignments=wanted, stage=key)

    def launch(self, stage: Stage) -> Run:
        from evalpin.analysis.launch import launch

        if not (AgentCode(self.suite).kind or "harness" in self.suite.config):
            raise EvalpinError(
                "evals/evalpin.toml does not say how to call the agent, so the stage cannot be run",
                hint="set `call`, `command` or `url` under [agent], or pass `--run latest` after `evalpin record`",
            )
        run = launch(self.suite, self._plan(self.suite, stage, self.terms), self.controls)
        if run.record["gates"] != (lines := self.terms.bar.text.split("\n")):
            run.record["gates"] = lines
            save_run(self.suite.project, run.record)
        return run

    def attribution(self, given: Run | None) -> "Attribution | None":
        """Where a pull request touches both agent and suite. It decides nothing, so a failure is only noted."""
        base = self.terms.base
        if not (base and base.fork and self.applied and stage_key(self.stage["name"]) == PULL_REQUEST):
            return None
        old, run = base.fork, self.applied.run
        try:
            same_agent = AgentCode(old).code == run.record["agent"]["parts"]["code"]
            if same_agent or old.pins["suite"] == run.record["pins"]["suite"] or not self.applied.complete:
                return None
            from evalpin.gates.mixed import attribute_change

            old.snapshot.name = base.name if old is base.suite else old.snapshot.name
            terms = Terms(self.terms.bar._replace(own=False), None, [], "", [])
            plan = None if given else partial(self._plan, stage=self.stage, terms=terms)
            return attribute_change(old, self.suite, run, plan, self.controls)
        except EvalpinError as error:
            self.notes.append(
                f"The change touches both agent and suite, and was not attributed: {error.message}. "
                f"Try `evalpin attribute {base.name} {run.record['id'] if given else '.'}`."
            )
            return None

    def result(self, attribution: "Attribution | None") -> GateResult:
        terms, base = self.terms, self.terms.base
        altered: list[tuple[Alteration, str | None]] = (
            base.signed if base else [(each, None) for each in terms.pending]
        )
        return GateResult(
            self.stage["name"],
            terms.bar.source,
            self.findings,
            self.applied,
            self.nightly,
            altered,
            attribution,
            self.notes,
            [],
        )
