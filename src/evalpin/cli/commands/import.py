from pathlib import Path
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson
from evalpin.git.project import open_project
from evalpin.report.bundle import moved_document, moved_json
from evalpin.runs.bundle import import_run


def command(
    *, file: Annotated[str, Argument("A file that `evalpin export` wrote.", "FILE")], as_json: AsJson = False
) -> int:
    """Add an exported run to this clone."""
    project = open_project()
    moved = import_run(project, Path(file))
    place = project.show(moved.run.path)
    emit(lambda: moved_document(moved, "Imported", place), lambda: moved_json(moved, place), as_json)
    return 0
