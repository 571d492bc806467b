from pathlib import Path
from typing import Annotated

from evalpin.analysis.compare import compare, runs_to_compare
from evalpin.analysis.online import save_online
from evalpin.analysis.online_arms import compare_arms, require_offline_win
from evalpin.analysis.online_traffic import read_arm
from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format, Jobs, Option
from evalpin.cli.progress import working
from evalpin.errors import EvalpinError
from evalpin.git.project import open_project
from evalpin.report.online import online_document

_STATUS = {"won": 0, "lost": 1, "undecided": 3}


def command(
    *,
    control: Annotated[str, Argument("The current agent's judged traffic, as JSON Lines or CSV.", "CONTROL")],
    candidate: Annotated[str, Argument("The new agent's.", "CANDIDATE")],
    base: Annotated[
        str | None,
        Option("The control's offline run or revision. Default: the last two complete runs.", metavar="RUN"),
    ] = None,
    run: Annotated[str | None, Option("The candidate's offline run or revision.", metavar="RUN")] = None,
    metric: Annotated[
        str | None, Option("The column with the user metric that breaks a tie.", metavar="COLUMN")
    ] = None,
    lower_is_better: Annotated[bool, Option("A lower metric is the better one.")] = False,
    jobs: Jobs = None,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Compare two arms' judged traffic after an offline win."""
    if run and not base:
        raise EvalpinError("--run needs the run that it beat", hint="add --base RUN")
    if lower_is_better and not metric:
        raise EvalpinError("--lower-is-better needs a metric", hint="add --metric COLUMN")
    project = open_project()
    for traffic in (control, candidate):
        # Before any offline run is paid for.
        Path(traffic).stat()
    with working(jobs) as controls:
        a, b = runs_to_compare(project, (base, run), controls)
        offline = compare(project, a, b, controls)
    require_offline_win(offline)
    arms = read_arm(control, a.record, metric), read_arm(candidate, b.record, metric)
    result = compare_arms(offline, *arms, metric, lower_is_better)
    path = project.show(save_online(project, result))
    emit(lambda: online_document(result, offline, path), lambda: {"path": path, **result}, as_json, form)
    return _STATUS[result["verdict"]]
