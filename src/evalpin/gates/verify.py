"""Everything that `verify` and the hooks check. Offline, and no user code runs."""

from typing import NamedTuple

from evalpin.calibration.standing import calibration_problems
from evalpin.pins.drift import Drift, Problem, find_drift
from evalpin.pins.suite import Suite


class Verification(NamedTuple):
    suite: Suite
    drift: Drift
    problems: list[Problem]


def verify_suite(suite: Suite, hook: bool = False) -> Verification:
    """A hook leaves sign-offs and the audit of gates to CI."""
    drift = find_drift(suite)
    return Verification(suite, drift, drift.problems + calibration_problems(suite))
