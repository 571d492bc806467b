"""Everything that `verify` and the hooks check. Offline, and no user code runs."""

import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from evalpin.calibration.standing import calibration_problems, day, standings
from evalpin.errors import EvalpinError
from evalpin.gates.fit import misfits
from evalpin.gates.stages import GATES, Gates, load_gates
from evalpin.pins.digests import digest
from evalpin.pins.drift import Drift, Problem, find_drift
from evalpin.pins.suite import Suite
from evalpin.suite.layout import RUNS

if TYPE_CHECKING:
    from evalpin.gates.base import Base
    from evalpin.runs.record import Standing

# The one kind of problem that is bad input, not a finding.
BAD_GATES = "bad_gates"


class Verification(NamedTuple):
    suite: Suite
    drift: Drift
    problems: list[Problem]
    # Of each judge that needs calibration; empty for a hook.
    judges: "Mapping[str, Standing]" = MappingProxyType({})
    base: "Base | None" = None


def verify_suite(suite: Suite, hook: bool = False, base: str | None = None) -> Verification:
    """A hook leaves sign-offs and the audit of gates to CI."""
    drift = find_drift(suite)
    gates, faults = _fitted_gates(suite)
    problems = drift.problems + calibration_problems(suite) + faults
    if hook:
        return Verification(suite, drift, problems)
    judges, opened = standings(suite), None
    if base is not None and (gates is not None or not faults):
        from evalpin.gates.base import open_base

        opened = open_base(suite, base)
        problems += opened.problems()
    if suite.layout.rubrics:
        from evalpin.gates.owners import unsigned_rubrics

        problems += [each.problem(base) for each in unsigned_rubrics(suite, opened and opened.fork)]
    if gates and not faults:
        problems += _noisy_rules(suite, gates, judges)
    return Verification(suite, drift, problems, judges, opened)


def _fitted_gates(suite: Suite) -> tuple[Gates | None, list[Problem]]:
    try:
        gates = load_gates(suite.snapshot)
    except EvalpinError as error:
        if error.status != 2:
            raise
        return None, [Problem(BAD_GATES, error.message, error.hint or "")]
    return gates, [Problem(BAD_GATES, *each) for each in (misfits(suite, gates) if gates else ())]


def _noisy_rules(suite: Suite, gates: Gates, judges: "dict[str, Standing]") -> list[Problem]:
    deterministic = ("any_failure", "any_critical_case_fails", "any_confirmed_break", "pass_rate")
    if not judges or not any(
        rule["level"] == "block" and (step["judges"] or rule["kind"] not in deterministic)
        for stage in gates.values()
        for step in stage["steps"]
        for rule in step["rules"]
    ):
        return []
    from evalpin.pins.agent import AgentCode

    def compute() -> list[tuple[list[str], str, str]]:
        from evalpin.gates.noise import Audit

        rows = Audit(suite).rows(gates, only_audited=True)
        return [(row.judges, *row.complaint()) for row in rows if row.too_noisy]

    folder = suite.project.root / RUNS
    stats = [(entry.name, entry.stat()) for entry in os.scandir(folder)] if folder.is_dir() else []
    runs = sorted((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats)
    files = suite.snapshot.fingerprint([GATES, *suite.layout.paths, *AgentCode(suite).paths])
    found = suite.project.cache.memo(f"noise:{files}:{day()}:{digest(ascii(runs))}", compute)
    return [
        Problem(
            "noisy_rule" if any(judges[name]["state"] == "calibrated" for name in names) else "unproven_rule",
            message,
            hint,
        )
        for names, message, hint in found
    ]
