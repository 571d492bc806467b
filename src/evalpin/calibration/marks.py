"""The two ways to go on without evidence: adoption on day one, and a waiver."""

from typing import Any

from evalpin.calibration.evidence import Waiver, salvage, write_evidence
from evalpin.calibration.standing import (
    day,
    evidence_path,
    identity,
    needing_calibration,
    standings,
    subject_of,
)
from evalpin.errors import EvalpinError
from evalpin.pins.suite import Suite
from evalpin.suite.layout import JudgeFiles

WAIVER_DAYS, LONGEST_WAIVER = 14, 90


def adopt_judges(suite: Suite) -> list[str]:
    """Mark the work tree's judges that never had a calibration.lock as UNCALIBRATED, and name them."""
    project, adopted = suite.project, []
    born = project.repository.find("HEAD")
    for name, judge in needing_calibration(suite).items():
        path = evidence_path(name)
        # Deleting the lock of an edited judge must not earn it a second adoption.
        committed = born and project.repository.text("rev-list", "-1", born, "--", project.prefix + path)
        # Until it is committed, an adoption can be redone with corrected settings.
        if not committed and all(lock["source"] == "adopted" for lock in salvage(suite, name)):
            write_evidence(suite, name, {"source": "adopted", "judge": subject_of(suite, judge)})
            adopted.append(name)
    return adopted


def waive(suite: Suite, judges: list[JudgeFiles], reason: str, days: int = WAIVER_DAYS) -> dict[str, Waiver]:
    """Record a waiver for each of these judges that is not calibrated. Its old verdicts stay in the lock."""
    if not (reason := " ".join(reason.encode(errors="replace").decode().split())):
        raise EvalpinError("a waiver needs a reason", hint='say why, as in --waive "the provider is down"')
    if days > LONGEST_WAIVER:
        raise EvalpinError(
            f"a waiver lasts at most {LONGEST_WAIVER} days", hint="give --days a smaller number"
        )
    states, waivers = standings(suite), {}
    fine = ("calibrated", "uncalibrated") if len(judges) > 1 else ("calibrated",)
    for judge in judges:
        if states[judge.name]["state"] not in fine:
            subject = subject_of(suite, judge)
            waivers[judge.name] = waiver = Waiver(reason=reason, until=day(days), judge=identity(subject))
            kept: Any = next(iter(salvage(suite, judge.name)), {"source": "none", "judge": subject})
            write_evidence(suite, judge.name, {**kept, "waiver": waiver})
    return waivers
