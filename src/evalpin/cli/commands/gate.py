import os
import sys
from pathlib import Path
from typing import Annotated

from evalpin.cli.output import emit
from evalpin.cli.parameters import (
    Argument,
    AsJson,
    Everything,
    Format,
    Jobs,
    MaxCalls,
    MaxCost,
    Option,
    Timeout,
)
from evalpin.cli.progress import working
from evalpin.errors import EvalpinError
from evalpin.gates.gate import run_stage
from evalpin.gates.results import GateResult
from evalpin.git.project import Project, open_project
from evalpin.report.gate import gate_document, gate_json
from evalpin.report.gate_files import write_artifacts


def command(
    *,
    stage: Annotated[str, Argument("A stage of evals/gates.yml, such as on_pull_request.", "STAGE")],
    base: Annotated[
        str | None, Option("The revision whose gates and critical flags apply.", metavar="REV")
    ] = None,
    run: Annotated[
        str | None, Option("Apply the stage to this record instead of making one.", metavar="RUN")
    ] = None,
    major: Annotated[bool, Option("Flag the release as a major change, for `online_ab`.")] = False,
    junit: Annotated[str | None, Option("Write the findings as JUnit XML.", metavar="FILE")] = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    max_calls: MaxCalls = None,
    max_cost: MaxCost = None,
    everything: Everything = False,
    form: Format = "text",
    as_json: AsJson = False,
) -> int:
    """Run a stage of gates.yml; exit 1 on a block."""
    project = open_project()
    if junit is not None and (not junit.lower().endswith(".xml") or Path(junit).is_dir()):
        raise EvalpinError(f"`{junit}` is not the name of an .xml file", hint="try evals/reports/junit.xml")
    with working(jobs, timeout, max_calls, max_cost) as controls:
        result = run_stage(project, stage, controls, base=base, run=run, major=major)
    write_artifacts(project, result)
    if junit:
        from evalpin.files.write import write_whole
        from evalpin.report.junit import to_junit

        write_whole(Path(junit), to_junit(project, result))
    emit(
        lambda: gate_document(project, result, everything), lambda: gate_json(project, result), as_json, form
    )
    if os.environ.get("GITHUB_ACTIONS") == "true" or os.environ.get("GITHUB_STEP_SUMMARY"):
        _tell_github(project, result, plain=form == "text" and not as_json)
    return result.status


def _tell_github(project: Project, result: GateResult, plain: bool) -> None:
    from evalpin.report.github import annotations, step_summary

    # The runner reads commands from both streams, and JSON or Markdown must stay whole.
    for line in annotations(project, result):
        print(line, file=sys.stdout if plain else sys.stderr)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "ab") as file:
            file.write(step_summary(project, result))
