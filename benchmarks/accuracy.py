"""How often `compare` and `attribute` are wrong on a simulated suite. Exits 1 if a target is missed.

python benchmarks/accuracy.py [--runs 4000] [--seed 1]
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from population import CASES, MEAN, STEADY, Rates, broken, drawn_cases, population, simulated_record

from evalpin.analysis.compare_pairs import Move, pair_runs
from evalpin.analysis.effects import Effect, Stages, split_move
from evalpin.analysis.replay import stages_from_records
from evalpin.analysis.scope import shared_scope
from evalpin.analysis.summary import rate_of
from evalpin.runs.record import FAIL
from evalpin.runs.scores import Graded, tallies
from evalpin.stats.rates import wilson

BREAKS = 5


class Measure(NamedTuple):
    name: str
    happens: Callable[[Random], bool]
    at_least: float = 0.0
    at_most: float = 1.0


def compared(rng: Random, before: Rates, after: Rates, trials: int = 5) -> Move:
    move = pair_runs(
        simulated_record(rng, before, "a", trials), simulated_record(rng, after, "b", trials)
    ).move
    assert move
    return move


def attributed(rng: Random, before: Rates, after: Rates, stricter_judge: int = 0) -> dict[str, Effect]:
    """A new agent, and perhaps a judge that fails the last few steady cases whatever they answer."""
    a, b = simulated_record(rng, before, "a"), simulated_record(rng, after, "b")
    scope = shared_scope(a, b)
    if not stricter_judge:
        return split_move(scope.before, stages_from_records(a, b, scope), scope.after, ["agent"], True)
    judged = dict(scope.after)
    for name in [name for name, rate in after.items() if rate == 1][-stricter_judge:]:
        letters = FAIL * len(judged[name].outcomes)
        judged[name] = Graded(letters, judged[name].graders | {"judge:strict": letters})
    stages = Stages(scope.after, scope.after, judged, judged)
    return split_move(scope.before, stages, judged, ["agent", "judges"], True)


def compare_alarm(breaks: int, trials: int = 5) -> Callable[[Random], bool]:
    def happens(rng: Random) -> bool:
        move = compared(rng, rates := population(rng), broken(rates, breaks), trials)
        return bool(move.real) and (not breaks or move.delta < 0)

    return happens


def agent_blamed(breaks: int, stricter_judge: int = 0) -> Callable[[Random], bool]:
    def happens(rng: Random) -> bool:
        effect = attributed(rng, rates := population(rng), broken(rates, breaks), stricter_judge)["agent"]
        return bool(effect.real) and (not breaks or effect.delta < 0)

    return happens


def covers(
    breaks: int, estimate: Callable[[Random, Rates, Rates], Move | Effect]
) -> Callable[[Random], bool]:
    """The interval is about other cases like these, so the cases and the breaks are drawn anew each time."""

    def happens(rng: Random) -> bool:
        before = drawn_cases(rng)
        after = {
            name: 0.0 if rate == 1 and rng.random() < breaks / STEADY else rate
            for name, rate in before.items()
        }
        found = estimate(rng, before, after)
        return found.low <= -breaks / CASES <= found.high

    return happens


def score_covered(rng: Random) -> bool:
    rate = rate_of(list(tallies(simulated_record(rng, drawn_cases(rng))["cases"]).values()))
    assert rate
    return rate.interval.low <= MEAN <= rate.interval.high


def measures() -> Iterator[Measure]:
    yield Measure("compare: alarm with nothing changed", compare_alarm(0), at_most=0.05)
    yield Measure("compare: alarm with nothing changed, one trial", compare_alarm(0, 1), at_most=0.05)
    yield Measure(f"compare: finds {BREAKS} broken cases", compare_alarm(BREAKS), 0.9)
    yield Measure(f"compare: finds {BREAKS} broken cases, one trial", compare_alarm(BREAKS, 1))
    yield Measure("compare: finds 2 broken cases", compare_alarm(2))
    yield Measure("attribute: blames an agent that is no worse", agent_blamed(0), at_most=0.05)
    yield Measure("attribute: blames it when a judge got stricter", agent_blamed(0, BREAKS), at_most=0.05)
    yield Measure(f"attribute: finds {BREAKS} broken cases", agent_blamed(BREAKS), 0.9)
    yield Measure("attribute: finds them when a judge got stricter too", agent_blamed(BREAKS, BREAKS), 0.9)
    yield Measure("score: interval covers", score_covered, 0.93)
    for breaks in (0, 1, BREAKS, 20):
        yield Measure(f"compare: interval covers, {breaks} of {CASES} broken", covers(breaks, compared), 0.93)
    agent_step = covers(BREAKS, lambda rng, before, after: attributed(rng, before, after)["agent"])
    yield Measure(f"attribute: interval covers, {BREAKS} of {CASES} broken", agent_step, 0.93)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"| Of {options.runs:,} simulations | Share | 95% interval | Target |\n|---|--:|--:|---|")
    missed = False
    for name, happens, at_least, at_most in measures():
        rng = Random(f"{options.seed} {name}")
        hits = sum(happens(rng) for _ in range(options.runs))
        share, (low, high) = hits / options.runs, wilson(hits, options.runs)
        target = (
            f"at least {at_least:.0%}" if at_least else f"at most {at_most:.0%}" if at_most < 1 else "none"
        )
        miss = not at_least <= share <= at_most
        missed |= miss
        print(f"| {name} | {share:.1%} | {low:.1%} to {high:.1%} | {target}{', MISSED' * miss} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
