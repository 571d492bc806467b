"""Signing off a weakening, a rubric's edit or a report."""

from pathlib import Path
from shlex import quote
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import check_size, decode
from evalpin.gates.base import open_base
from evalpin.gates.owners import unsigned_rubrics
from evalpin.gates.review import unseal
from evalpin.gates.signoffs import (
    Kind,
    Signed,
    git_identity,
    is_owner,
    load_signoffs,
    owners_in,
    write_signoff,
)
from evalpin.gates.stages import REPORTS, load_gates, report_step
from evalpin.pins.suite import Suite
from evalpin.runs.store import list_runs


class Approval(NamedTuple):
    by: str
    # What was signed, in words; empty where nothing was waiting.
    signed: list[str]
    # The sign-off, and what must be committed with it.
    files: list[Path]
    note: str = ""


def _signer(suite: Suite, by: str | None) -> str:
    if name := (by or "").strip() or next(iter(git_identity(suite.project)), ""):
        return name
    raise EvalpinError("git does not know who you are", hint="pass `--by NAME`")


def _sign(suite: Suite, kind: Kind, by: str, items: list[Signed], reason: str | None) -> Approval:
    files = [write_signoff(suite.project, kind, by, items, reason)] if items else []
    return Approval(by, [item["what"] for item in items], files)


def approve_changes(suite: Suite, base: str, by: str | None = None, reason: str | None = None) -> Approval:
    """Every weakening that the work tree makes against `base`."""
    items = [Signed(what=each.message, digest=each.digest) for each in open_base(suite, base).pending]
    return _sign(suite, "weakening", _signer(suite, by), items, reason)


def approve_rubric(
    suite: Suite, name: str, base: str | None = None, by: str | None = None, reason: str | None = None
) -> Approval:
    if name not in suite.rubrics:
        raise EvalpinError(f"there is no rubric `{name}`", hint=suggest(name, suite.rubrics))
    fork = open_base(suite, base).fork if base else None
    waiting = next((each for each in unsigned_rubrics(suite, fork) if each.rubric == name), None)
    if waiting is None:
        return Approval(by or "", [], [])
    names = [by] if by else git_identity(suite.project)
    names += [] if by else [name.partition("@")[0] for name in names if "@" in name[1:]]
    if not (signer := next((each for each in names if is_owner(each, waiting.owner)), None)):
        raise EvalpinError(
            f"rubric `{name}` is owned by {waiting.owner}, not by {_signer(suite, by)}",
            hint=f"ask its owner; if that is you, pass `--by {quote(owners_in(waiting.owner)[0])}`",
        )
    item = Signed(what=f"the text of rubric `{name}`", digest=waiting.digest, rubric=name)
    return _sign(suite, "rubric", signer, [item], reason)


def approve_report(
    suite: Suite, file: str | None, by: str | None = None, reason: str | None = None
) -> Approval:
    """The report in this file, which may come from another machine. Default: the one that a release needs."""
    project = suite.project
    step = None if file else report_step(load_gates(suite.snapshot) or {})
    name = file or (step and step["artifact"]) or f"{REPORTS}/changed_cases.md"
    places = [Path(name), project.root / name, project.root / REPORTS / name][0 if file else 1 :]
    if not (path := next((place for place in places if place.is_file()), None)):
        raise EvalpinError(
            f"there is no report {name}",
            hint="name the file that the nightly wrote, or run `evalpin gate release` to write it here",
        )
    check_size(path.stat().st_size, name)
    review, run_id, headline = unseal(decode(path.read_bytes(), name), name)
    known = load_signoffs(suite.snapshot, "report").values()
    signer = _signer(suite, by)
    if any(
        item["digest"] == review.digest for each in known if each["by"] == signer for item in each["signed"]
    ):
        return Approval(signer, [], [])
    item = Signed(what=f"{headline} (run {run_id})", digest=review.digest, evidence=review.evidence)
    approval = _sign(suite, "report", signer, [item], reason)
    records = [run.path for run in list_runs(project).runs if run.header["id"] == run_id]
    note = (
        f"Run {run_id} is not in this clone. The release gate needs its record: commit it, or `evalpin import` "
        "the nightly's file before the gate. A new run would give a new report."
    )
    return approval._replace(files=approval.files + records, note="" if records else note)
