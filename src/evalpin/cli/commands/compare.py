from typing import Annotated

from evalpin.analysis.compare import compare, runs_to_compare
from evalpin.cli.output import emit
from evalpin.cli.parameters import (
    Argument,
    AsJson,
    Everything,
    Format,
    Jobs,
    MaxCalls,
    MaxCost,
    Option,
    Timeout,
    Trials,
)
from evalpin.cli.progress import working
from evalpin.git.project import open_project
from evalpin.report.compare import compare_document, compare_json


def command(
    *,
    a: Annotated[
        str | None, Argument("The baseline: a run or a revision. Default: the last two complete runs.", "[A]")
    ] = None,
    b: Annotated[str | None, Argument("The candidate: the same, or `.` for the work tree.", "[B]")] = None,
    targeted: Annotated[
        list[str] | None,
        Option(
            "What the change set out to fix: a tag, group, case file or file of ids.", metavar="TAG_OR_FILE"
        ),
    ] = None,
    confirm: Annotated[
        int | None, Option("Run each flipped case N more times on both sides.", metavar="N", min=1)
    ] = None,
    trials: Trials = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    everything: Everything = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """List the cases that broke or were fixed; exit 1 on a veto."""
    project = open_project()
    with working(jobs, timeout, max_calls, max_cost) as controls:
        runs = runs_to_compare(project, (a, b), controls, trials)
        result = compare(project, *runs, controls, targeted=targeted or (), confirm=confirm or 0)
    emit(
        lambda: compare_document(project, result, everything),
        lambda: compare_json(project, result),
        as_json,
        form,
    )
    return result.status
