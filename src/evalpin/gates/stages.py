"""What gates.yml says, as plain values that the cache can hold."""

from typing import Literal, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import fold
from evalpin.git.snapshot import Snapshot

GATES = "evals/gates.yml"
REPORTS = "evals/reports"
PULL_REQUEST, NIGHTLY = "pull_request", "nightly"
LAST_RELEASE = "last_release"
REQUIREMENTS = ("nightly_green", "changed_cases_reviewed")
# From the laxest to the strictest.
ONLINE_AB = ("never", "only_for_flagged_major_changes", "always")
EVENTS = ("any_failure", "any_critical_case_fails", "any_confirmed_break", "real_drop")
RATES = ("pass_rate", "score", "pass^", "pass@", "judge")
NEED_A_BASELINE = ("any_confirmed_break", "real_drop")
Verdict = Literal["pass", "warn", "undecided", "block"]
VERDICTS: tuple[Verdict, ...] = ("pass", "warn", "undecided", "block")


class Rule(TypedDict):
    # One of EVENTS or RATES.
    kind: str
    text: str
    line: int
    # A step's `metric` is a rule with the level `show`.
    level: Literal["block", "warn", "show"]
    judge: str
    k: int
    # A rate fires below the bar, and at it too if `inclusive`.
    bar: float
    inclusive: bool


class Step(TypedDict):
    name: str
    # Of the step itself, under the empty name, and of each key that it sets.
    lines: dict[str, int]
    # Empty for all.
    cases: list[str]
    sample: int | None
    trials: int | None
    # None leaves it to each rule.
    checks: list[str] | None
    judges: list[str] | None
    rules: list[Rule]
    alert: str | None
    compare_to: str | None
    # From the project's root.
    artifact: str | None


class Stage(TypedDict):
    name: str
    line: int
    steps: list[Step]
    # In seconds.
    budget: float | None
    require: list[str]
    online_ab: str


# By `stage_key`.
Gates = dict[str, Stage]


def stage_key(name: str) -> str:
    """`on_pull_request`, `pull-request` and `pr` are one stage."""
    key = fold(name).removeprefix("on_")
    return PULL_REQUEST if key in ("pr", "merge_request") else key


def parse_gates(text: str, path: str = GATES) -> Gates:
    from evalpin.gates.stage_parser import GatesFile

    return GatesFile(text, path).gates()


def load_gates(snapshot: Snapshot) -> Gates | None:
    if not snapshot.has(GATES) and snapshot.has(other := GATES.replace(".yml", ".yaml")):
        raise EvalpinError(f"{other}:1: gates are read from {GATES}", hint=f"run `git mv {other} {GATES}`")
    return snapshot.parsed(GATES, parse_gates)


def no_gates() -> EvalpinError:
    return EvalpinError(
        f"there is no {GATES}",
        hint='write one, such as `on_pull_request: {checks: {block_if: "pass_rate < 95%"}}`, and commit it',
    )


def find_stage(gates: Gates, name: str) -> Stage:
    if stage := gates.get(stage_key(name)):
        return stage
    raise EvalpinError(
        f"{GATES} has no stage `{name}`", hint=suggest(name, [stage["name"] for stage in gates.values()])
    )


def report_step(gates: Gates) -> Step | None:
    """The nightly step whose report a release reviews."""
    steps = gates[NIGHTLY]["steps"] if NIGHTLY in gates else []
    step = max(steps, key=lambda step: (bool(step["compare_to"]), bool(step["artifact"])), default=None)
    return step if step and step["compare_to"] else None


def worst(*verdicts: Verdict) -> Verdict:
    return max(verdicts, key=VERDICTS.index, default="pass")
