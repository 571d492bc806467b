"""How often gates are wrong, by seeded simulation through evalpin's own rules.

    python benchmarks/gate_accuracy.py [REPEATS]

Exits 1 if a figure misses its bar.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import comb, prod
from random import Random
from typing import NamedTuple

from population import CHECK, TRIALS, Rates, broken, outcomes, population, simulated_record

from evalpin.gates.breaks import BASE_TRIALS, FRESH_TRIALS, Sampler, confirm_breaks
from evalpin.gates.odds import TOLERATED, odds_of
from evalpin.gates.outcomes import below, counted_results
from evalpin.gates.rules import parse_rule
from evalpin.gates.stages import Rule

SEED = 20


class Figure(NamedTuple):
    name: str
    hits: int
    total: int
    at_least: float = 0.0
    at_most: float = 1.0
    remark: str = ""

    @property
    def ok(self) -> bool:
        return self.at_least <= self.hits / self.total <= self.at_most


def _run(rng: Random, rates: Rates, trials: int) -> dict[str, str]:
    results = counted_results(
        simulated_record(rng, rates, trials=trials), {name: [CHECK] for name in rates}, None
    )
    return {name: result.outcomes for name, result in results.items()}


def confirmed_breaks(rng: Random, repeats: int, trials: int, recorded: bool, breaks: int) -> Figure:
    calls: Counter[str] = Counter()

    def sampler(rates: Rates) -> Sampler:
        def sample(wanted: dict[str, int]) -> dict[str, str]:
            calls["extra"] += sum(wanted.values())
            return {name: outcomes(rng, rates[name], count) for name, count in wanted.items()}

        return sample

    blocked = 0
    for _ in range(repeats):
        before = population(rng)
        after = broken(before, breaks)
        known = _run(rng, before, TRIALS) if recorded else {}
        found = confirm_breaks(_run(rng, after, trials), known, sampler(before), sampler(after))
        blocked += "000" in found.confirmed if breaks else bool(found.confirmed)
    name = f"any_confirmed_break blocks {'a hard break' if breaks else 'an innocent change'}"
    name += f", 120 x {trials}, base {'recorded' if recorded else 'run now'}"
    bars = (0.99, 1.0) if breaks else (0.0, 0.01)
    return Figure(name, blocked, repeats, *bars, f"{calls['extra'] / repeats:.1f} extra calls")


def true_chance(rule: Rule, rates: Rates, trials: int) -> float:
    """Exact, from the cases' true rates."""
    if rule["kind"] == "any_confirmed_break":
        return 1 - prod(1 - p**BASE_TRIALS * (1 - p) ** (trials + FRESH_TRIALS) for p in rates.values())
    if not rule["bar"]:
        return 1 - prod(p**trials for p in rates.values())
    k, sums = rule["k"], {0: 1.0}
    for p in rates.values():
        grown: defaultdict[int, float] = defaultdict(float)
        for passes in range(trials + 1):
            if chance := comb(trials, passes) * p**passes * (1 - p) ** (trials - passes):
                for total, so_far in sums.items():
                    grown[total + comb(passes, k)] += so_far * chance
        sums = grown
    whole = comb(trials, k) * len(rates)
    return sum(chance for total, chance in sums.items() if below(rule, total / whole))


def coverage(rng: Random, repeats: int, text: str, what: str, rates: Rates, trials: int, runs: int) -> Figure:
    rule = parse_rule(text, "block", "", 1)
    truth = true_chance(rule, rates, trials)
    covered = accepted = 0
    for _ in range(repeats):
        odds = odds_of(rule, list(_run(rng, rates, runs * trials).values()), trials, len(rates))
        covered += odds.low - 1e-9 <= truth <= odds.high + 1e-9
        accepted += odds.high <= TOLERATED
    name = f"noise covers `{text}`, {what}, {runs} runs of {len(rates)} x {trials}"
    return Figure(
        name, covered, repeats, 0.9, 1.0, f"truth {truth:.2%}, called safe {accepted / repeats:.1%}"
    )


def figures(repeats: int) -> Iterator[Figure]:
    rng = Random(SEED)
    for breaks in (0, 1):
        for trials, recorded in ((5, True), (1, True), (1, False)):
            yield confirmed_breaks(rng, repeats, trials, recorded, breaks)
    mixed = population(rng)
    even, rare = ({f"{n:03}": rate for n in range(size)} for rate, size in ((0.85, 50), (0.99, 10)))
    for text, what, rates, trials, runs in (
        *((f"pass_rate < {bar}%", "15% flaky", mixed, 5, 2) for bar in (74, 76, 77, 78)),
        *((f"pass_rate < {bar}%", "15% flaky", mixed, 1, 2) for bar in (73, 76)),
        ("pass_rate < 75.5%", "15% flaky", mixed, 5, 10),
        ("pass^3 < 71.5%", "15% flaky", mixed, 5, 2),
        ("pass_rate < 80%", "all at 85%", even, 1, 2),
        ("pass_rate < 80%", "all at 85%", even, 1, 10),
        ("pass_rate < 80%", "all at 85%", even, 5, 2),
        ("pass_rate < 97%", "all at 99%", rare, 5, 2),
        ("any_critical_case_fails", "all at 99%", rare, 5, 2),
        ("any_critical_case_fails", "all at 99%", rare, 1, 20),
        ("any_confirmed_break", "15% flaky", mixed, 1, 2),
    ):
        yield coverage(rng, max(1, repeats // 4), text, what, rates, trials, runs)


def main() -> int:
    missed = 0
    for figure in figures(int(sys.argv[1]) if len(sys.argv) > 1 else 4000):
        bar = f">= {figure.at_least:.0%}" if figure.at_least else f"<= {figure.at_most:.0%}"
        share = f"{figure.hits / figure.total:7.2%} ({figure.hits}/{figure.total})"
        print(
            f"{'ok  ' if figure.ok else 'MISS'} {share:22} {bar:7} {figure.name}; {figure.remark}", flush=True
        )
        missed += not figure.ok
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
