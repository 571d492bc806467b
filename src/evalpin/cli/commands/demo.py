import shlex
import shutil
import sys
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson
from evalpin.cli.progress import working
from evalpin.demo.play import Played, play
from evalpin.report.attribution import attribution_document, attribution_json
from evalpin.report.document import Code, Document, Heading, Paragraph, Span

_NEXT = ("diff v1 v2", "show after", "attribute before after --format markdown")


def command(
    *,
    folder: Annotated[
        str | None, Argument("A new or empty folder. Default: a temporary one.", "[DIR]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build an example repository, change it, and attribute the move. Needs no key and no network."""
    with working() as controls:
        played = play(folder, controls)
    emit(
        lambda: _document(played),
        lambda: attribution_json(played.attribution) | {"path": str(played.root)},
        as_json,
    )


def _document(played: Played) -> Document:
    program = "evalpin" if shutil.which("evalpin") else f"{shlex.quote(sys.executable)} -m evalpin"
    lines = [f"cd {shlex.quote(str(played.root))}", *(f"{program} {words}" for words in _NEXT)]
    return [
        Paragraph(
            "One commit changed a refund agent, some of its cases and a judge's prompt. Both sides were run:",
            "dim",
        ),
        *attribution_document(played.attribution),
        Heading(["The repository is ", Span(str(played.root), "bold"), ". Try:"]),
        Code([Span(line) for line in lines], "sh"),
    ]
