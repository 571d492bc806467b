"""The cases whose majority outcome changed."""

from collections.abc import Mapping
from typing import NamedTuple

from evalpin.runs.scores import Graded, passes

# Each case's trials at one point on the way from one run to another.
Stage = Mapping[str, Graded]


class Flip(NamedTuple):
    id: str
    before: Graded
    after: Graded


def find_flips(before: Stage, after: Stage) -> tuple[list[Flip], list[Flip]]:
    """The fixed and the broken among the cases that both have."""
    fixed: list[Flip] = []
    broke: list[Flip] = []
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if old.outcomes != new.outcomes and passes(old.tally) != passes(new.tally):
            (fixed if passes(new.tally) else broke).append(Flip(name, old, new))
    return fixed, broke
