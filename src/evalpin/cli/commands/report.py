from pathlib import Path
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Jobs, MaxCalls, MaxCost, Option, Timeout
from evalpin.cli.progress import working
from evalpin.errors import EvalpinError
from evalpin.files.write import write_whole
from evalpin.gates.stages import REPORTS
from evalpin.git.project import Project, open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.report.document import Document, Paragraph, Span
from evalpin.report.html.contents import gather
from evalpin.report.html.page import render_page
from evalpin.report.log import damage


def command(
    *,
    a: Annotated[str | None, Argument("The run to compare with. Default: the one before B.", "[A]")] = None,
    b: Annotated[str | None, Argument("The run to report on. Default: the newest.", "[B]")] = None,
    out: Annotated[str | None, Option(f"Default: {REPORTS}/report.html.", metavar="FILE")] = None,
    outputs: Annotated[bool, Option("Include the outputs of flipped cases, and graders' reasons.")] = False,
    attribute: Annotated[bool, Option("Make the calls that the waterfall needs.")] = False,
    last: Annotated[int, Option("How many runs the chart shows.", metavar="N", min=1)] = 100,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page that works offline."""
    project = open_project()
    path = Path(out).resolve() if out else project.inside(f"{REPORTS}/report.html")
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise EvalpinError(
            f"{out or path} is there already, and is no HTML file", hint="pass --out NAME.html"
        )
    with working(jobs, timeout, max_calls, max_cost) as controls:
        contents = gather(project, a, b, last, outputs, controls if attribute else None)
    write_whole(path, render_page(contents).encode(errors="replace"))
    if not out and not (ignore := path.with_name(".gitignore")).exists():
        # The page may hold outputs, which `git add evals` must not pick up.
        write_whole(ignore, "/.gitignore\n/report.html\n")

    document: Document = [Paragraph(["Wrote ", Span(project.show(path), "bold")])]
    if contents.baseline and contents.unattributed:
        document.append(Paragraph(f"It has no waterfall. {contents.unattributed}", "warn"))
    if out and _in_agent_pin(project, path):
        text = f"It lies in the agent's pin: make git ignore it, or write it to {REPORTS}/."
        document.append(Paragraph(text, "warn"))
    if outputs:
        document.append(Paragraph("It holds raw outputs: mind who can read it.", "warn"))
    result = {
        "path": path.as_posix(),
        "run": contents.run.record["id"],
        "baseline": contents.baseline and contents.baseline.record["id"],
        "attributed": contents.attribution is not None,
        "calls": contents.attribution.calls if contents.attribution else {"agent": 0, "judge": 0},
        "outputs": outputs,
    }
    emit(lambda: document + damage(contents.history.damaged), lambda: result, as_json)


def _in_agent_pin(project: Project, path: Path) -> bool:
    try:
        return project.show(path) in AgentCode(Suite(WorkTree(project))).paths
    except EvalpinError:
        return False
