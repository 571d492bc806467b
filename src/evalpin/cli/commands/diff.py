from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format
from evalpin.git.project import open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.diff import diff_suites
from evalpin.pins.search import suite_named
from evalpin.pins.suite import Suite
from evalpin.report.suite_diff import diff_document, diff_json


def command(
    *,
    a: Annotated[str, Argument("A revision, or a suite's name such as v36. Default: HEAD.", "[A]")] = "HEAD",
    b: Annotated[str | None, Argument("The same. Default: the work tree.", "[B]")] = None,
    form: Format = "text",
    as_json: AsJson = False,
) -> None:
    """Compare two suites, field by field."""
    project = open_project()
    diff = diff_suites(suite_named(project, a), suite_named(project, b) if b else Suite(WorkTree(project)))
    emit(lambda: diff_document(diff), lambda: diff_json(diff), as_json, form)
