from typing import Annotated

from evalpin.calibration.standing import calibration_problems
from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Option
from evalpin.gates.verify import Verification
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import find_drift
from evalpin.pins.suite import Suite
from evalpin.report.pins import lock_document, lock_json, verification_document, verification_json


def command(
    *,
    check: Annotated[bool, Option("Write nothing; exit 1 if the lock is stale.")] = False,
    as_json: AsJson = False,
) -> int:
    """Write evals/pins.lock, also over a merge conflict."""
    suite = Suite(WorkTree(open_project()))
    drift = find_drift(suite)
    if check:
        found = Verification(suite, drift, drift.problems, {}, None)
        emit(lambda: verification_document(found), lambda: verification_json(found), as_json)
        return 1 if found.problems else 0
    from evalpin.pins.locking import lock_suite

    lock, written = lock_suite(suite)
    graders_changed = drift.parts.get("judges") or drift.parts.get("rubrics")
    waiting = calibration_problems(suite) if graders_changed else []
    emit(
        lambda: lock_document(lock, written, drift.parts, waiting),
        lambda: lock_json(lock) | {"written": written},
        as_json,
    )
    return 0
