from typing import Annotated

from evalpin.analysis.attribution import attribute, count_calls
from evalpin.analysis.sides import open_sides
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
from evalpin.report.attribution import attribution_document, attribution_json, calls_in_words
from evalpin.report.document import Paragraph


def command(
    *,
    a: Annotated[
        str | None, Argument("A run or a revision. Default: the last two complete runs.", "[A]")
    ] = None,
    b: Annotated[str | None, Argument("The same, or `.` for the work tree.", "[B]")] = None,
    dry_run: Annotated[bool, Option("Count the calls that it would make.")] = False,
    trials: Trials = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    everything: Everything = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Say what moved the score: the agent, the rubrics, the judges or the cases."""
    project = open_project()
    sides = open_sides(project, a, b)
    if dry_run:
        calls = count_calls(project, sides, trials)
        text = f"This would make at most {calls_in_words(calls)}."
        emit(lambda: [Paragraph(text)], lambda: {"dry_run": True, "calls": calls}, as_json, form)
        return 0
    with working(jobs, timeout, max_calls, max_cost) as controls:
        result = attribute(project, sides, controls, trials)
    emit(lambda: attribution_document(result, everything), lambda: attribution_json(result), as_json, form)
    return 3 if result.undecided else 0
