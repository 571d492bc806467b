from pathlib import Path
from typing import Annotated, Any

from evalpin.adopt.promote import DEFAULT_FILE, Promotion, promote_cases, promote_labels
from evalpin.adopt.promote_traces import Trace, read_traces
from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson, Option
from evalpin.errors import EvalpinError
from evalpin.git.project import Project, open_project
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Code, Document, Paragraph, Span

_SHOWN = 20


def command(
    *,
    file: Annotated[str, Argument("Reviewed traces, as JSON or JSON Lines.", "FILE")],
    to: Annotated[
        str | None, Option(f"The case file to join. Default: {DEFAULT_FILE}.", metavar="FILE")
    ] = None,
    judge: Annotated[str | None, Option("Make calibration labels for this judge.", metavar="NAME")] = None,
    label: Annotated[str | None, Option("With --judge: pass or fail.", metavar="VERDICT")] = None,
    trace: Annotated[list[str] | None, Option("Take only the trace with this id.", metavar="ID")] = None,
    name: Annotated[str | None, Option("The new id. Default: the trace's.", "--id", "ID")] = None,
    expectation: Annotated[str | None, Option("What a right answer does.", metavar="TEXT")] = None,
    check: Annotated[list[str] | None, Option("A check, such as 'contains: refund'.", metavar="YAML")] = None,
    tag: Annotated[list[str] | None, Option("A tag for the case.", metavar="TAG")] = None,
    critical: Annotated[bool, Option("Mark the case as critical.")] = False,
    dry_run: Annotated[bool, Option("Show what would be added, and write nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Turn a reviewed trace into a case or a judge's label."""
    if judge and (to or check or tag or critical):
        raise EvalpinError(
            "--to, --check, --tag and --critical are for cases", hint="drop them, or drop --judge"
        )
    if label and not judge:
        raise EvalpinError("a label is for one judge", hint="add --judge NAME")
    project = open_project()
    suite = Suite(WorkTree(project))
    traces = read_traces(Path(file), trace or [], dict(suite.config.get("cases", {})))
    if name and len(traces) > 1:
        raise EvalpinError(
            f"--id names one case, and {file} has {len(traces):,} traces", hint="add --trace ID"
        )
    given = {"id": name, "label": label, "expectation": expectation, "critical": critical}
    traces = [_amended(each, given, {"checks": _checks(check or []), "tags": tag or []}) for each in traces]
    if judge:
        result = promote_labels(suite, traces, judge, not dry_run)
    else:
        result = promote_cases(suite, traces, _from_root(project, to or DEFAULT_FILE), not dry_run)
    rows = {key: [each._asdict() for each in getattr(result, key)] for key in ("added", "already")}
    emit(
        lambda: _document(result, judge, dry_run),
        lambda: result._asdict() | rows | {"dry_run": dry_run},
        as_json,
    )


def _from_root(project: Project, path: str) -> str:
    """`path` may start at the current folder, or at the project's."""
    here = Path(path).resolve()
    from_root = not here.exists() and (path.startswith("evals/") or (project.root / path).exists())
    return project.show((project.root / path).resolve() if from_root else here)


def _checks(written: list[str]) -> list[Any]:
    from evalpin.files.yaml_text import parse_yaml
    from evalpin.suite.check_shapes import tidy_checks
    from evalpin.suite.fields import FieldError

    try:
        return [
            each for text in written for value in parse_yaml(text, "--check") for each in tidy_checks(value)
        ]
    except FieldError as error:
        raise EvalpinError(f"--check: {error.cause}", hint="write it as --check 'contains: refund'") from None


def _amended(trace: Trace, values: dict[str, Any], more: dict[str, list[Any]]) -> Trace:
    fields = trace.fields | {field: value for field, value in values.items() if value}
    for field, items in more.items():
        if items:
            own = fields.get(field, [])
            fields[field] = [*(own if isinstance(own, list) else [own]), *items]
    return trace._replace(fields=fields)


def _document(result: Promotion, judge: str | None, dry_run: bool) -> Document:
    noun = "label" if judge else "case"
    document: Document = []
    if result.added:
        what = (
            f"{count(len(result.added), noun)} to {result.path}: {listed([each.id for each in result.added])}"
        )
        document.append(Paragraph(Span(f"{'Would add' if dry_run else 'Added'} {what}."), "bold"))
        if dry_run:
            document.append(Code([Span(line) for line in result.text.strip("\n").split("\n")]))
    there = [
        Span(f"Trace `{each.trace_id}` is already there: {noun} `{each.id}` in {each.path}.")
        for each in result.already
    ]
    notes = [*there, *map(Span, result.notes)]
    if len(notes) > _SHOWN:
        notes[_SHOWN:] = [Span(f"And {len(notes) - _SHOWN:,} more; `--json` lists them.")]
    document += [Bullets(notes)] if len(notes) > 1 else [Paragraph(note, "warn") for note in notes]
    if result.added and not dry_run:
        step = f"evalpin calibrate {judge}" if judge else "evalpin lock"
        document.append(Paragraph(f"Check it for personal data before you commit, and run `{step}`."))
    return document
