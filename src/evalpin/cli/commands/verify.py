from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Format, Option
from evalpin.gates.verify import BAD_GATES, verify_suite
from evalpin.git.project import open_project
from evalpin.git.stored import Index
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.pins import verification_document, verification_json


def command(
    *,
    staged: Annotated[bool, Option("Check what is staged, not the work tree.")] = False,
    base: Annotated[
        str | None, Option("List what the change does to the test since this revision.", metavar="REV")
    ] = None,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Check the suite offline; exit 1 on a problem."""
    project = open_project()
    found = verify_suite(Suite(Index(project) if staged else WorkTree(project)), base=base)
    emit(lambda: verification_document(found), lambda: verification_json(found), as_json, form)
    return max((2 if problem.kind == BAD_GATES else 1 for problem in found.problems), default=0)
