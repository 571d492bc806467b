"""How far each judge can be trusted."""

from evalpin.pins.drift import Problem
from evalpin.pins.suite import Suite
from evalpin.runs.record import Header, Standing


def standings(suite: Suite) -> dict[str, Standing]:
    """For each judge that needs calibration."""
    judges = suite.layout.judges.values()
    return {
        judge.name: {"state": "uncalibrated"} for judge in judges if not judge.settings.get("deterministic")
    }


def calibration_problems(suite: Suite) -> list[Problem]:
    return []


def stamp_calibration(suite: Suite, header: Header) -> None:
    """Note each judge's standing in a new run's header."""
    for name, standing in standings(suite).items():
        header["judges"][name]["calibration"] = standing
