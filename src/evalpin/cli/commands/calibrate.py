from pathlib import Path
from typing import Annotated

from evalpin.calibration.calibrate import Request, calibrate, pick_judges
from evalpin.calibration.marks import WAIVER_DAYS, waive
from evalpin.calibration.sample import sample_rows
from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format, Jobs, MaxCalls, MaxCost, Option
from evalpin.cli.progress import working
from evalpin.errors import EvalpinError
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.calibration import (
    calibration_document,
    calibration_json,
    sample_document,
    waiver_document,
)
from evalpin.runs.store import open_run


def command(
    *,
    judge: Annotated[str | None, Argument("Default: every judge that needs it.", "[JUDGE]")] = None,
    verdicts: Annotated[str | None, Option("Take another tool's {id, verdict} rows.", metavar="FILE")] = None,
    check: Annotated[bool, Option("Ask about every label again, and write nothing.")] = False,
    fresh: Annotated[bool, Option("Ask about every label again, and write the result.")] = False,
    reason: Annotated[str | None, Option("Go on without evidence for a while.", "--waive", "REASON")] = None,
    days: Annotated[
        int | None, Option(f"How long a waiver lasts. Default: {WAIVER_DAYS}.", None, "N", 1)
    ] = None,
    sample: Annotated[int | None, Option("Add this many of a run's outputs, to label.", None, "N", 1)] = None,
    run: Annotated[str | None, Option("The run to sample. Default: the latest.", "--from", "RUN")] = None,
    jobs: Jobs = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    everything: Annotated[bool, Option("List every example, not only the first few.", "--all")] = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Measure judges against their labels."""
    modes = {"--waive": reason is not None, "--sample": sample, "--fresh": fresh}
    modes["--check" if check else "--verdicts"] = check or verdicts is not None
    if len(chosen := [flag for flag, given in modes.items() if given]) > 1:
        raise EvalpinError(f"{chosen[0]} and {chosen[1]} do not go together", hint="give one of them")
    for flag, given, partner in (("--days", days, "--waive"), ("--from", run, "--sample")):
        if given and partner not in chosen:
            raise EvalpinError(f"{flag} goes with {partner}", hint=f"add {partner}, or leave {flag} out")
    suite = Suite(WorkTree(open_project()))
    if reason is not None:
        waivers = waive(suite, pick_judges(suite, judge), reason, days or WAIVER_DAYS)
        emit(lambda: waiver_document(waivers), lambda: {"waivers": waivers}, as_json, form)
        return 0
    if sample:
        [picked] = pick_judges(suite, judge, "--sample")
        added = sample_rows(suite, picked, open_run(suite.project, run or "latest"), sample)
        emit(lambda: sample_document(added, sample), added._asdict, as_json, form)
        return 0
    request = Request(None if verdicts is None else Path(verdicts), fresh, check)
    with working(jobs, None, max_calls, max_cost) as controls:
        found = calibrate(suite, judge, controls, request)
    emit(
        lambda: calibration_document(found, check, everything), lambda: calibration_json(found), as_json, form
    )
    return found.status
