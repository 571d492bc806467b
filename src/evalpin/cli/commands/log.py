from typing import Annotated

from evalpin.analysis.history import run_history
from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Format, Option
from evalpin.errors import EvalpinError
from evalpin.git.project import open_project
from evalpin.report import log
from evalpin.runs.store import list_runs

_LINES = 20


def command(
    *,
    suite: Annotated[bool, Option("List the suite's versions instead.")] = False,
    flaky: Annotated[bool, Option("List the cases that flip with equal pins instead.")] = False,
    last: Annotated[
        int | None, Option(f"Only the last N. Default: {_LINES}, and all in JSON.", metavar="N", min=1)
    ] = None,
    everything: Annotated[bool, Option("List them all.", "--all")] = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> None:
    """List the runs, and which pins changed between them."""
    if suite and flaky:
        raise EvalpinError("--suite and --flaky are two different lists", hint="ask for one at a time")
    project = open_project()
    most = None if everything or as_json or form == "json" else _LINES
    if suite:
        from evalpin.analysis.history_suite import suite_versions

        versions = suite_versions(project, last or most)
        emit(
            lambda: log.versions_document(versions, everything),
            lambda: log.versions_json(versions),
            as_json,
            form,
        )
    elif flaky:
        from evalpin.analysis.flaky import find_flaky

        runs, damaged = list_runs(project, private=True)
        runs = runs[-last:] if last else runs
        cases = sorted(
            find_flaky(project, runs).values(), key=lambda c: (-c.flipped, -c.mixed / c.runs, c.id)
        )
        emit(
            lambda: log.flaky_document(cases, len(runs), damaged, most),
            lambda: log.flaky_json(cases, len(runs), damaged),
            as_json,
            form,
        )
    else:
        history = run_history(project, last or most)
        emit(lambda: log.log_document(history), lambda: log.log_json(history), as_json, form)
