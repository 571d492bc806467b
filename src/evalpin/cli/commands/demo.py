import shlex
import shutil
import sys
from typing import Annotated, Any

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson
from evalpin.cli.progress import working
from evalpin.demo.play import BRANCH, Played, play
from evalpin.demo.stories import TARGETED_TAG
from evalpin.report import compare, gate
from evalpin.report.attribution import attribution_document, attribution_json
from evalpin.report.document import Code, Document, Heading, Paragraph, Span

_NEXT = (
    "evalpin diff v1 v2",
    "evalpin attribute before after",
    "evalpin why 001",
    f"git switch {BRANCH}",
    f"evalpin compare after {BRANCH} --targeted {TARGETED_TAG}",
    "evalpin report",
)


def command(
    *,
    folder: Annotated[
        str | None, Argument("A new or empty folder. Default: a temporary one.", "[DIR]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build the example, change it and attribute the move."""
    with working() as controls:
        played = play(folder, controls)
    emit(lambda: _document(played), lambda: _json(played), as_json)


def _json(played: Played) -> dict[str, Any]:
    return attribution_json(played.attribution) | {
        "path": str(played.project.root),
        "hook": {"stopped": played.hook_stopped, "said": played.hook_said},
        "compare": compare.compare_json(played.project, played.comparison),
        "gate": gate.gate_json(played.project, played.gate),
    }


def _document(played: Played) -> Document:
    program = "evalpin" if shutil.which("evalpin") else f"{shlex.quote(sys.executable)} -m evalpin"
    lines = [
        f"cd {shlex.quote(str(played.project.root))}",
        *(line.replace("evalpin", program, 1) for line in _NEXT),
    ]
    fate = "The hook stops the commit:" if played.hook_stopped else "The commit went through."
    return [
        Heading("1. One commit changes a refund agent, some cases and a judge's prompt."),
        Paragraph("Both sides were run; this is `evalpin attribute`.", "dim"),
        *attribution_document(played.attribution),
        Heading(f"2. Someone edits the tone judge's prompt. {fate}"),
        Code([Span(line) for line in played.hook_said.splitlines()]),
        Heading(f"3. On the branch {BRANCH}, only the agent changes."),
        Paragraph(compare.headline(played.comparison)),
        Paragraph(gate.headline(played.gate), "bad" if played.gate.status else ""),
        Heading(["The repository is ", Span(str(played.project.root), "bold"), ". Try:"]),
        Code([Span(line) for line in lines], "sh"),
    ]
