"""The files that a gate writes."""

from pathlib import Path

from evalpin.errors import EvalpinError
from evalpin.files.write import write_whole
from evalpin.gates.results import GateResult
from evalpin.gates.review import seal
from evalpin.gates.stages import REPORTS
from evalpin.git.project import Project
from evalpin.report.gate import changed_document
from evalpin.report.markdown import to_markdown


def write_artifacts(project: Project, result: GateResult) -> list[Path]:
    written = []
    for step, changed in result.reports:
        if name := step["artifact"]:
            path = project.inside(name)
            if not path.resolve().is_relative_to(project.root / REPORTS):
                raise EvalpinError(f"{name} leads out of {REPORTS}/", hint="replace the link with a folder")
            body = to_markdown(changed_document(project, changed))
            write_whole(path, seal(body, changed.review, changed.run.record["id"]))
            written.append(path)
    return written
