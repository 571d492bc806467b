"""From the stages between two runs to the effect of each step. Pure."""

from collections import Counter
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple

from evalpin.analysis.flips import Flip, Stage, find_flips
from evalpin.stats.paired import Test, holm, paired_interval, within_case_test

STEPS = ("agent", "rubrics", "judges", "cases", "rerun")


class Stages(NamedTuple):
    """The cases after each step from run A towards run B; None where that could not be measured."""

    agent: Stage | None
    rubrics: Stage | None
    judges: Stage | None
    # Run B, but for cases whose outputs had to be sampled again.
    cases: Stage
    # Run A's outputs under the new graders.
    old_agent_regraded: Stage | None = None
    # Why a stage is missing, and whether that leaves the answer undecided.
    gap: str | None = None
    undecided: bool = False


class Effect(NamedTuple):
    delta: float
    low: float
    high: float
    real: bool | None
    p_value: float | None
    fixed: list[Flip]
    broke: list[Flip]
    # The steps that it stands for; none for a part whose pin did not change.
    covers: list[str]
    # The graders whose verdicts differ across it.
    graders: list[str]


UNCHANGED = Effect(0.0, 0.0, 0.0, False, None, [], [], [], [])
# Before and after.
Span = tuple[Stage, Stage]


def stage_score(stage: Stage) -> Fraction:
    """Exact, so that steps add up and what cancels is 0."""
    counts = Counter(case.tally for case in stage.values())
    return sum(
        (Fraction(passed * times, trials) for (passed, trials), times in counts.items()), Fraction()
    ) / len(stage)


def measure_effect(spans: list[Span], covers: list[str]) -> tuple[Effect, Test]:
    """The effect of one step, which may come in several spans. `real` is not yet corrected across steps."""
    pairs, added, removed = [], [], []
    low = high = 0.0
    net: Counter[str] = Counter()
    flips: dict[str, Flip] = {}
    graders: Counter[str] = Counter()
    for before, after in spans:
        own = [(case.tally, after[name].tally) for name, case in before.items() if name in after]
        new = [case.tally for name, case in after.items() if name not in before]
        gone = [case.tally for name, case in before.items() if name not in after]
        interval = paired_interval(own, new, gone)
        pairs += own
        added += new
        removed += gone
        low, high = low + interval.low, high + interval.high
        for sign, found in zip((1, -1), find_flips(before, after), strict=True):
            for flip in found:
                net[flip.id] += sign
                flips[flip.id] = flip
        for name, old in before.items():
            if name in after and old.outcomes != after[name].outcomes:
                graders.update(sorted(set(old.failing()) ^ set(after[name].failing())))
    delta = float(sum(stage_score(after) - stage_score(before) for before, after in spans))
    test = within_case_test(pairs, added, removed)
    fixed, broke = ([flips[name] for name in sorted(net) if net[name] * sign > 0] for sign in (1, -1))
    moved = [name for name, _ in graders.most_common()]
    return Effect(delta, low, high, holm([test])[0], test.p_value, fixed, broke, covers, moved), test


def split_move(
    before: Stage, stages: Stages, after: Stage, changed: Collection[str], agent_known: bool
) -> dict[str, Effect]:
    """Each step's effect. `changed` names the parts whose pins differ.

    Steps between which no stage could be measured are one, `combined`, as are `agent` and `rerun` for an
    agent that is not `agent_known` to be the same.
    """
    first = ["agent"] if "agent" in changed else ["rerun"] if agent_known else ["agent", "rerun"]
    spans: dict[str, list[Span]] = {}
    covers: dict[str, list[str]] = {}

    def close(steps: list[str], start: Stage, end: Stage) -> None:
        name = "combined" if len(steps) > 1 else steps[0] if steps else "rerun"
        if steps or start != end:
            spans.setdefault(name, []).append((start, end))
            covers[name] = list(dict.fromkeys(covers.get(name, []) + (steps or ["rerun"])))

    start, pending = before, []
    for step, stage in zip(STEPS, stages[:4], strict=False):
        pending += first if step == "agent" else [step] * (step in changed)
        if isinstance(stage, dict):
            close(pending, start, stage)
            start, pending = stage, []
    close([], start, after)

    measured = {name: measure_effect(spans[name], covers[name]) for name in spans}
    verdicts = holm([test for _, test in measured.values()])
    effects = {
        name: effect._replace(real=real)
        for (name, (effect, _)), real in zip(measured.items(), verdicts, strict=True)
    }
    hidden = set(covers.get("combined", [])) - effects.keys()
    ordered = {step: effects.get(step, UNCHANGED) for step in STEPS if step not in hidden}
    return ordered | ({"combined": effects["combined"]} if "combined" in effects else {})


def split_cases(before: Stage, after: Stage) -> dict[str, float]:
    """The `cases` step in its three parts: edits to the old set, then removals, then additions."""
    edited = {name: after.get(name, case) for name, case in before.items()}
    kept = {name: case for name, case in after.items() if name in before}
    scores = [stage_score(stage) for stage in (before, edited, kept or edited, after)]
    return {
        part: float(scores[at + 1] - scores[at]) for at, part in enumerate(("edited", "removed", "added"))
    }
