from shlex import quote
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Option
from evalpin.errors import EvalpinError
from evalpin.gates.approve import Approval, approve_changes, approve_report, approve_rubric
from evalpin.git.project import Project, open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.suite import Suite
from evalpin.report.document import Bullets, Document, Paragraph, Span

_FORMS = (
    "`evalpin approve changes --base REV`, `evalpin approve rubric NAME` or `evalpin approve report [FILE]`"
)


def command(
    *,
    what: Annotated[
        str | None,
        Argument("`changes` (weakenings since --base), `rubric` or `report` (the changed cases).", "[WHAT]"),
    ] = None,
    name: Annotated[str | None, Argument("The rubric's name, or the report's file.", "[NAME]")] = None,
    base: Annotated[
        str | None, Option("The revision that the change is made against.", metavar="REV")
    ] = None,
    by: Annotated[str | None, Option("Who approves. Default: git's user.name.", metavar="NAME")] = None,
    reason: Annotated[str | None, Option("Why, for the record.", metavar="TEXT")] = None,
    as_json: AsJson = False,
) -> int:
    """Sign off a weakening, a rubric's edit or a report."""
    project = open_project()
    suite = Suite(WorkTree(project))
    if what in ("changes", None) and base and not name:
        found = approve_changes(suite, base, by, reason)
    elif what == "rubric" and name:
        found = approve_rubric(suite, name, base, by, reason)
    elif what in ("report", "changed_cases", "changed_cases_reviewed"):
        found = approve_report(suite, name, by, reason)
    elif what and what.lower().endswith(".md") and not name:
        found = approve_report(suite, what, by, reason)
    else:
        raise EvalpinError("say what to approve", hint=f"run {_FORMS}")
    files = [project.show(path) for path in found.files]
    data = {"by": found.by, "approved": found.signed, "files": files, "note": found.note or None}
    emit(lambda: _document(project, found), lambda: data, as_json)
    return 0


def _document(project: Project, found: Approval) -> Document:
    if not found.signed:
        return [Paragraph("Nothing there waits for approval.")]
    files = " ".join(quote(project.show(path)) for path in found.files)
    return [
        Paragraph(["Approved by ", Span(found.by), ":"], "bold"),
        Bullets(found.signed),
        *([Paragraph(found.note, "warn")] if found.note else []),
        Paragraph([Span("next:", "bold"), f" run `git add -f {files}` in the project's folder, and commit"]),
    ]
