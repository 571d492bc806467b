from pathlib import Path
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Option, RunName
from evalpin.git.project import open_project
from evalpin.report.bundle import moved_document, moved_json
from evalpin.runs.bundle import export_run
from evalpin.runs.store import open_run


def command(
    *,
    run: RunName = "latest",
    out: Annotated[str, Option("The zip file to write.", metavar="FILE")],
    as_json: AsJson = False,
) -> int:
    """Write a run's record and outputs as one file."""
    project = open_project()
    moved = export_run(project, open_run(project, run), Path(out))
    emit(lambda: moved_document(moved, "Exported", out), lambda: moved_json(moved, out), as_json)
    return 0
