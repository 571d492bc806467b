from typing import Annotated

from evalpin.analysis.origin import find_origin
from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Format, Option
from evalpin.git.project import open_project
from evalpin.report.why import why_document, why_json


def command(
    *,
    case: Annotated[str, Argument("A case's id, also of one that was removed.", "CASE")],
    last: Annotated[int, Option("How many runs to show.", metavar="N", min=1)] = 10,
    everything: Annotated[bool, Option("List every edit, not only the last few.", "--all")] = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Show a case's trace, commits and recent outcomes.

    Exit 3 if a shallow clone hides the commit that added it.
    """
    origin = find_origin(open_project(), case, last)
    emit(lambda: why_document(origin, everything), lambda: why_json(origin), as_json, form)
    return 3 if origin.hidden else 0
