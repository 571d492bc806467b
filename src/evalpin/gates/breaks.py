"""A confirmed break: a case that always passed on the base, and now always fails. Pure."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from evalpin.runs.record import ERROR, FAIL, PASS

BASE_TRIALS, FRESH_TRIALS = 5, 8
# Most suspects are cleared by their first trial, so trials are asked for in rounds.
_BASE_ROUNDS, _FRESH_ROUNDS = (1, BASE_TRIALS), (1, 3, FRESH_TRIALS)
# Given how many new trials each case needs, their outcomes. A case may get none.
Sampler = Callable[[dict[str, int]], Mapping[str, str]]


class Breaks(NamedTuple):
    confirmed: list[str]
    # Suspects that a missing trial kept from being cleared or confirmed.
    unsure: list[str]
    suspects: int


def confirm_breaks(
    now: Mapping[str, str], recorded: Mapping[str, str], base: Sampler, change: Sampler
) -> Breaks:
    """`now` and `recorded` are each case's outcomes in the run and, where known, on the base."""
    suspects = [name for name, outcomes in now.items() if PASS not in outcomes and _failures(outcomes)]
    before = _sample(suspects, recorded, base, _BASE_ROUNDS, _failures)
    steady = [name for name in suspects if not _failures(before[name])]
    fresh = _sample(steady, {}, change, _FRESH_ROUNDS, lambda outcomes: outcomes.count(PASS))
    left = [name for name in steady if PASS not in fresh[name]]
    sure = {
        name
        for name in left
        if before[name].count(PASS) >= BASE_TRIALS and _failures(fresh[name]) >= FRESH_TRIALS
    }
    return Breaks(sorted(sure), sorted(set(left) - sure), len(suspects))


def _failures(outcomes: str) -> int:
    return outcomes.count(FAIL) + outcomes.count(ERROR)


def _sample(
    cases: list[str],
    known: Mapping[str, str],
    sampler: Sampler,
    rounds: tuple[int, ...],
    cleared: Callable[[str], int],
) -> dict[str, str]:
    found = {name: known.get(name, "") for name in cases}
    for total in rounds:
        scored = {name: own.count(PASS) + _failures(own) for name, own in found.items() if not cleared(own)}
        if wanted := {name: total - have for name, have in scored.items() if have < total}:
            for name, outcomes in sampler(wanted).items():
                found[name] += outcomes
    return found
