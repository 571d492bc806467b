"""Two records, case against case. Pure."""

from collections.abc import Mapping
from typing import NamedTuple

from evalpin.analysis.flips import Flip, find_flips
from evalpin.analysis.scope import shared_scope
from evalpin.errors import Undecided
from evalpin.runs.record import Record
from evalpin.runs.scores import Graded, is_complete, passes
from evalpin.stats.paired import holm, paired_interval, within_case_test
from evalpin.stats.rates import mean_rate


class Move(NamedTuple):
    """The score on the paired cases."""

    before: float
    after: float
    delta: float
    low: float
    high: float
    p_value: float
    # Whether it is more than re-run noise; None where the test could not have reached 5%.
    real: bool | None


class Pairing(NamedTuple):
    # The scored trials of the cases that have the same input and grading in both runs.
    before: dict[str, Graded]
    after: dict[str, Graded]
    # None without such a case.
    move: Move | None
    fixed: list[Flip]
    broke: list[Flip]
    # A lower share of passing trials, and no flip.
    worse: list[Flip]
    # The other cases, by `only_in_a`, `only_in_b`, `edited` and `unscored`.
    unpaired: dict[str, list[str]]
    # The graders that one of the runs did not ask on some paired case.
    omitted: list[str]
    complete: bool


def measure_move(before: Mapping[str, Graded], after: Mapping[str, Graded]) -> Move:
    pairs = [(case.tally, after[name].tally) for name, case in before.items()]
    old, new = (mean_rate(side) for side in zip(*pairs, strict=True))
    test = within_case_test(pairs)
    # Fixes and breaks that cancel leave a rounding error, which must not read as a gain.
    delta = round(new - old, 12) + 0.0
    return Move(old, new, delta, *paired_interval(pairs), test.p_value, holm([test])[0])


def pair_runs(a: Record, b: Record) -> Pairing:
    old, new = a["cases"], b["cases"]
    alike = {name for name in old.keys() & new.keys() if old[name]["digests"][:2] == new[name]["digests"][:2]}
    before: dict[str, Graded] = {}
    after: dict[str, Graded] = {}
    omitted: set[str] = set()
    try:
        scope = shared_scope(a, b)
    except Undecided:
        complete = is_complete(a) and is_complete(b)
    else:
        complete = scope.complete
        for name in sorted(alike & scope.before.keys() & scope.after.keys()):
            before[name], after[name] = scope.before[name], scope.after[name]
            omitted.update(scope.omitted.get(name, ()))
    worse = []
    for name, case in before.items():
        (k1, n1), (k2, n2) = was, now = case.tally, after[name].tally
        if k2 * n1 < k1 * n2 and passes(was) == passes(now):
            worse.append(Flip(name, case, after[name]))
    unpaired = {
        "only_in_a": sorted(old.keys() - new.keys()),
        "only_in_b": sorted(new.keys() - old.keys()),
        "edited": sorted((old.keys() & new.keys()) - alike),
        "unscored": sorted(alike - before.keys()),
    }
    move = measure_move(before, after) if before else None
    return Pairing(
        before, after, move, *find_flips(before, after), worse, unpaired, sorted(omitted), complete
    )
