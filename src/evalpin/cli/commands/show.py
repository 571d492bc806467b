from evalpin.analysis.summary import summarise
from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Everything, Format, RunName
from evalpin.git.project import Project, open_project
from evalpin.report.run import run_document, run_json
from evalpin.runs.store import Run, open_run


def command(
    *, run: RunName = "latest", everything: Everything = False, form: Format = "text", as_json: AsJson = False
) -> int:
    """Show one run; exit 3 if it is incomplete."""
    project = open_project()
    return show_run(project, open_run(project, run), as_json, form, everything)


def show_run(project: Project, run: Run, as_json: bool, form: str = "text", everything: bool = False) -> int:
    summary = summarise(run)
    emit(lambda: run_document(project, summary, everything), lambda: run_json(summary), as_json, form)
    return 0 if summary.complete else 3
