"""What the page shows, gathered without a call to any agent or judge unless one is asked for."""

from typing import NamedTuple

from evalpin.analysis.attribution import Attribution, attribute, count_calls
from evalpin.analysis.history import History, run_history
from evalpin.analysis.scope import selection_key
from evalpin.analysis.sides import open_side
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.report.attribution import calls_in_words
from evalpin.runner.bench import Controls
from evalpin.runner.limits import Halted, Meter
from evalpin.runs.store import Run, list_runs, read_run


class Contents(NamedTuple):
    project: Project
    history: History
    # The run that the page is about, and the one that it is set against.
    run: Run
    baseline: Run | None
    attribution: Attribution | None
    # Why there is no attribution, and what to run.
    unattributed: str
    outputs: bool


def _recorded(project: Project, name: str) -> Run:
    side = open_side(project, name)
    if not isinstance(side, Run):
        raise EvalpinError(f"`{name}` has no recorded run", hint="name a run; `evalpin log` lists them")
    return side


def _attribution(project: Project, a: Run, b: Run, paying: Controls | None) -> tuple[Attribution | None, str]:
    try:
        if paying is None and any((calls := count_calls(project, (a, b))).values()):
            return None, (
                f"Telling the causes apart takes at most {calls_in_words(calls)}. Run "
                f"`evalpin attribute {a.record['id']} {b.record['id']}` and make this page again, "
                "or add `--attribute`."
            )
        return attribute(project, (a, b), paying or Controls(max_calls=0, meter=Meter())), ""
    except EvalpinError as error:
        if paying and isinstance(error, Halted):
            raise
        return None, f"The move cannot be attributed here: {error.message}" + f" ({error.hint})" * bool(
            error.hint
        ) + "."


def gather(
    project: Project, a: str | None, b: str | None, last: int, outputs: bool, paying: Controls | None
) -> Contents:
    """By default, the newest run against the last complete one of the same selection before it."""
    runs = list_runs(project).runs
    if not runs and not b:
        raise EvalpinError("there is no run to report on", hint="run `evalpin run`")
    run = _recorded(project, b) if b else read_run(project, runs[-1].path)
    earlier = [
        each
        for each in runs
        if each.complete
        and each.header["created"] < run.record["created"]
        and selection_key(each.header) == selection_key(run.record)
    ]
    baseline = _recorded(project, a) if a else read_run(project, earlier[-1].path) if earlier else None
    found = (
        _attribution(project, baseline, run, paying)
        if baseline
        else (None, "There is no earlier complete run of the same cases to set this one against.")
    )
    return Contents(project, run_history(project, last), run, baseline, *found, outputs)
