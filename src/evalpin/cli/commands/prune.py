from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Option
from evalpin.git.project import open_project
from evalpin.report.prune import prune_document, prune_json
from evalpin.runs.prune import DEFAULT_DAYS, DEFAULT_KEEP, prune


def command(
    *,
    older_than: Annotated[
        int, Option("Remove only what is older than this.", metavar="DAYS", min=0)
    ] = DEFAULT_DAYS,
    keep: Annotated[int, Option("Keep all that the newest N runs need.", metavar="N", min=0)] = DEFAULT_KEEP,
    unfinished: Annotated[bool, Option("Also give up old runs that could be resumed.")] = False,
    dry_run: Annotated[bool, Option("List what would go, and remove nothing.")] = False,
    as_json: AsJson = False,
) -> int:
    """Remove old outputs, private runs, refs and caches."""
    project = open_project()
    stale = prune(project, min(older_than, 1_000_000), keep, unfinished, dry_run)
    emit(lambda: prune_document(project, stale, dry_run), lambda: prune_json(stale, dry_run), as_json)
    return 0
