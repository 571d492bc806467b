from typing import Annotated

from evalpin.cli.commands.run import show_made
from evalpin.cli.parameters import Argument, AsJson, Name
from evalpin.git.project import open_project
from evalpin.runner.shards import merge
from evalpin.runs.store import open_run


def command(
    *,
    runs: Annotated[list[str], Argument("Each shard's path, id or name.", "RUN...")],
    name: Name = None,
    as_json: AsJson = False,
) -> int:
    """Join shards into one record; exit 3 if one is missing."""
    project = open_project()
    return show_made(project, merge(project, [open_run(project, run) for run in runs], name), as_json)
