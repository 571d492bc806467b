from typing import Annotated, Any, Literal

from evalpin.adopt.ci import next_steps
from evalpin.adopt.first_day import Adoption, adopt
from evalpin.cli.output import emit
from evalpin.cli.parameters import AsJson, Option
from evalpin.git.hooks import hook_setup
from evalpin.git.project import Project, start_folder
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.lock import LOCK
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Code, Document, Heading, Paragraph, Span
from evalpin.report.pins import lock_document, lock_json


def command(
    *,
    ci: Annotated[Literal["github", "gitlab"] | None, Option("Also write gates and CI workflows.")] = None,
    as_json: AsJson = False,
) -> None:
    """Adopt this folder's suite, or start one."""
    folder = start_folder(None)
    # Started inside a suite, it means that suite.
    inside = next(
        (
            above.parent
            for above in (folder, *folder.parents)
            if above.name == "evals" and (above / "cases").is_dir()
        ),
        folder,
    )
    done = adopt(Project(inside), ci)
    emit(lambda: _document(done, ci), lambda: _json(done), as_json)


def _json(done: Adoption) -> dict[str, Any]:
    return lock_json(done.lock) | {
        "written": done.written,
        "tool": done.proposal and done.proposal.tool,
        "uncalibrated": done.uncalibrated,
        "untraced": done.untraced,
    }


def _document(done: Adoption, ci: Literal["github", "gitlab"] | None) -> Document:
    document = lock_document(done.lock, LOCK in done.written, {}, [])[:1]
    if done.written:
        document += [Heading("Wrote"), Bullets([Span(path) for path in done.written])]
    if done.proposal:
        document += [
            Heading(f"Found {done.proposal.tool}. Check these settings in evals/evalpin.toml:"),
            Code([Span(line) for line in done.proposal.settings.splitlines()], "toml"),
            *(Paragraph(note) for note in done.proposal.notes),
        ]
    if done.uncalibrated:
        until = "An adopted judge cannot block a gate, and its first edit needs `evalpin calibrate`."
        document.append(Paragraph(f"UNCALIBRATED: {listed(done.uncalibrated)}. {until}", "warn"))
    if done.untraced:
        document.append(
            Paragraph(
                f"Excused from a trace_id: {count(done.untraced, 'existing case')}. New golden cases need one."
            )
        )
    steps = ["`evalpin hooks install`"] * (not hook_setup(done.suite.project.repository).active)
    steps += ["commit these files"] * bool(done.written)
    steps.append(
        "on a branch, try the gate: `evalpin gate on_pull_request --base main`"
        if ci
        else "`evalpin run`; after a change, run again and `evalpin attribute`"
    )
    if not AgentCode(done.suite).kind and "harness" not in done.suite.config:
        steps.insert(0, "say how to call the agent in evals/evalpin.toml")
    steps += next_steps(done.suite.project, ci) if ci else []
    return [*document, Heading("Next"), Bullets(steps)]
