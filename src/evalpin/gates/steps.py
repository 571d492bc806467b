"""Which cases and graders each rule of a step counts."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.gates.stages import EVENTS, GATES, Rule, Step
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.checks import check_kind, named_checks
from evalpin.runner.plan import Assignment, judges_of, picked, selectors
from evalpin.runs.record import FAIL, IMPORTED, JUDGE, PASS, SKIP, CaseResult, Record
from evalpin.suite.cases import Case
from evalpin.suite.check_shapes import STRUCTURE_CHECKS

# These measure the whole outcome, as `show` does. The other rules count no model judge unless told to.
_WHOLE_OUTCOME = ("score", "pass^", "pass@", "real_drop")


class Facts(NamedTuple):
    """What a gate needs to know of a case before it is run."""

    selectors: set[str]
    graders: list[str]
    critical: bool
    skipped: bool
    # The last day of its `known_failure`, or empty.
    excused_until: str


class Panel(NamedTuple):
    """A suite's judges."""

    names: list[str]
    models: set[str]
    critical: set[str]
    # Those of which another tool's results hold no verdict.
    silent: frozenset[str] = frozenset()

    def judged(self, grader: str) -> bool:
        """Also for the verdicts that another tool gives in the name of one of these judges."""
        return grader.startswith((JUDGE, IMPORTED)) and grader.partition(":")[2] in self.models


def suite_panel(suite: Suite) -> Panel:
    settings = {name: judge.settings for name, judge in suite.layout.judges.items()}
    return Panel(
        list(settings),
        {name for name, judge in settings.items() if not judge.get("deterministic")},
        {name for name, judge in settings.items() if judge.get("critical")},
    )


def record_panel(record: Record) -> Panel:
    judges = record["judges"]
    graders = {name for case in record["cases"].values() for name in case["graders"]}
    foreign = any(name.startswith(IMPORTED) for name in graders)
    return Panel(
        list(judges),
        {name for name, judge in judges.items() if not judge["deterministic"]},
        {name for name, judge in judges.items() if judge["critical"]},
        frozenset(name for name in judges if foreign and IMPORTED + name not in graders),
    )


def suite_facts(suite: Suite, cases: Iterable[Case] | None = None) -> dict[str, Facts]:
    # Another tool grades where evalpin cannot call the agent.
    foreign = [IMPORTED + "verdict"] * (AgentCode(suite).kind not in ("call", "command", "url"))
    found = {}
    for case in suite.cases.values() if cases is None else cases:
        grading, notes = case.grading, case.notes
        judges = judges_of(grading.get("judges"), suite.layout.judges)
        found[case.id] = Facts(
            selectors(case.id, case.path, notes.get("group"), notes.get("tags", [])),
            [*named_checks(grading.get("checks", [])), *(JUDGE + name for name in judges), *foreign],
            bool(notes.get("critical")),
            "skip" in grading,
            notes.get("known_failure", {}).get("until", ""),
        )
    return found


def record_facts(record: Record) -> dict[str, Facts]:
    cases = record["cases"]
    imported = sorted(
        {name for case in cases.values() for name in case["graders"] if name.startswith(IMPORTED)}
    )

    def graders(case: CaseResult) -> list[str]:
        # Another tool names no grader for a case that crashed or that it left out.
        unanswered = imported and not set(case["outcomes"]) & {PASS, FAIL}
        return imported if unanswered else [*case["graders"], *case.get("omitted", [])]

    return {
        name: Facts(
            selectors(name, case["file"], case.get("group"), case.get("tags", [])),
            graders(case),
            case.get("critical", False),
            not case["outcomes"].strip(SKIP),
            case.get("known_failure", {}).get("until", ""),
        )
        for name, case in cases.items()
    }


def score_rule(step: Step) -> Rule:
    """The step's own figure, which its report compares."""
    line = step["lines"][""]
    return Rule(kind="score", text="score", line=line, level="show", judge="", k=1, bar=0, inclusive=False)


def rules_of(step: Step) -> list[Rule]:
    """With the score, for a step that has no rule or compares."""
    rules = step["rules"]
    scored = (not rules or compares(step)) and not any(rule["kind"] == "score" for rule in rules)
    return rules + [score_rule(step)] * scored


def compares(step: Step) -> bool:
    """Whether the step reports its changed cases. A baseline may also serve only to confirm breaks."""
    kinds = {rule["kind"] for rule in step["rules"]}
    return bool(
        step["artifact"] or "real_drop" in kinds or (step["compare_to"] and kinds != {"any_confirmed_break"})
    )


def counted(step: Step, rule: Rule, case: Facts, panel: Panel) -> list[str]:
    """The graders of this case that the rule counts."""
    kind = rule["kind"]
    if case.skipped:
        return []
    if kind == "judge" and rule["judge"] in panel.silent:
        return [IMPORTED + rule["judge"]]
    if kind == "judge":
        return [name for name in case.graders if name in (JUDGE + rule["judge"], IMPORTED + rule["judge"])]
    if kind == "any_critical_case_fails":
        return case.graders if case.critical else []
    checks = ["structure" if kind == "any_failure" else "all"] if step["checks"] is None else step["checks"]
    judges = ["all"] * (kind in _WHOLE_OUTCOME) if step["judges"] is None else step["judges"]

    def counts(grader: str) -> bool:
        if check := check_kind(grader):
            return "all" in checks or check in checks or ("structure" in checks and check in STRUCTURE_CHECKS)
        if "all" in judges or grader.partition(":")[2] in judges:
            return True
        if grader.startswith(IMPORTED) and not panel.judged(grader):
            # What another tool's verdict is about cannot be told, so it may be the structure.
            return "all" in checks or "structure" in checks
        return "all" in checks and not panel.judged(grader)

    return [grader for grader in case.graders if counts(grader)]


class Scoped(NamedTuple):
    """A step, fitted to a suite."""

    step: Step
    # Its sample, or all the cases that it picks.
    cases: list[str]
    # Those that it picks, sampled or not.
    critical: list[str]
    # For each rule, the graders that it counts on each of its cases.
    rules: list[tuple[Rule, dict[str, list[str]]]]


def step_error(step: Step, key: str, cause: str, hint: str | None) -> EvalpinError:
    return EvalpinError(f"{GATES}:{step['lines'].get(key) or step['lines']['']}: {cause}", hint=hint)


def check_judges(step: Step, panel: Panel) -> None:
    for name in step["judges"] or ():
        if name != "all" and name not in panel.names:
            raise step_error(step, "judges", f"there is no judge `{name}`", suggest(name, panel.names))
    for rule in step["rules"]:
        if rule["kind"] == "judge" and rule["judge"] not in panel.names:
            raise EvalpinError(
                f"{GATES}:{rule['line']}: `{rule['judge']}` is neither a judge nor a known rate",
                hint=suggest(rule["judge"], [*panel.names, "pass_rate", "score"]),
            )


def scope_step(step: Step, facts: Mapping[str, Facts], panel: Panel) -> Scoped:
    """An unknown judge or group, or a rule that matches no case, is an error."""
    check_judges(step, panel)
    try:
        known = {name: case.selectors for name, case in facts.items()}
        chosen = picked(known, step["cases"]) if step["cases"] else list(facts)
    except EvalpinError as error:
        raise step_error(step, "cases", error.message, error.hint) from None
    rules = [
        (rule, {name: graders for name in chosen if (graders := counted(step, rule, facts[name], panel))})
        for rule in rules_of(step)
    ]
    critical = [name for name in chosen if facts[name].critical and not facts[name].skipped]
    if step["sample"]:
        sampled = [cases for rule, cases in rules if rule["kind"] != "any_critical_case_fails"]
        # By hash of the id: the same cases on every run, and a new case displaces at most one.
        ranked = sorted(set().union(*sampled), key=lambda name: sha256(name.encode()).digest())
        chosen = sorted(ranked[: step["sample"]])
        for cases in sampled:
            for name in cases.keys() - set(chosen):
                del cases[name]
    for rule, cases in rules:
        if not cases:
            raise unmatched(step, rule)
    return Scoped(step, chosen, critical, rules)


def unmatched(step: Step, rule: Rule) -> EvalpinError:
    kind = rule["kind"]
    lacking, hint = "a grader that it counts", "widen the step's `cases`, `checks` or `judges`"
    if kind == "any_critical_case_fails":
        lacking, hint = "`critical: true`", "mark a case as critical, or remove the rule"
    elif kind == "judge":
        lacking, hint = f"the judge `{rule['judge']}`", "widen the step's `cases`, or remove the rule"
    elif kind == "any_failure" and step["checks"] is None:
        lacking = f"a structure check ({', '.join(STRUCTURE_CHECKS)})"
        hint = "add `checks: all` to the step to count every check, or add such a check to a case"
    elif kind in ("pass_rate", *EVENTS) and step["judges"] is None:
        lacking, hint = "a deterministic check", "add `judges: all` to the step to count the judges"
    return EvalpinError(
        f"{GATES}:{rule['line']}: `{rule['text']}` matches no case: "
        f"none that step `{step['name']}` runs has {lacking}",
        hint=hint,
    )


def step_trials(step: Step, default: int) -> int:
    return step["trials"] or max([default, *(rule["k"] for rule in step["rules"])])


def assignments(
    steps: Iterable[Scoped], facts: Mapping[str, Facts], panel: Panel, default_trials: int
) -> dict[str, Assignment]:
    """One run that serves all these steps."""
    trials: dict[str, int] = {}
    asked: dict[str, set[str]] = {}
    for scoped in steps:
        for name in [*scoped.cases, *scoped.critical]:
            trials[name] = max(trials.get(name, 0), step_trials(scoped.step, default_trials))
            asked.setdefault(name, set(panel.names) - panel.models)
        for name in scoped.critical:
            # With no other grader the case would not be run, and its crash would go unseen.
            only_judged = all(map(panel.judged, facts[name].graders))
            asked[name] |= panel.models if only_judged else panel.critical
        for rule, cases in scoped.rules:
            for name, graders in cases.items() if rule["kind"] != "any_critical_case_fails" else ():
                asked[name].update(grader[len(JUDGE) :] for grader in graders if grader.startswith(JUDGE))
    return {name: Assignment(trials[name], frozenset(asked[name])) for name in facts if name in trials}
