"""Removing old local data: outputs, private runs and refs, and other releases' caches. Records stay."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.write import SCRATCH_SUFFIX
from evalpin.git.copies import PRIVATE_REFS
from evalpin.git.project import Project
from evalpin.git.repository import run_git, split_paths
from evalpin.runs.journal import Busy, claim, journal_folder, unfinished
from evalpin.runs.ledger import outputs_folder
from evalpin.runs.record import Header
from evalpin.runs.store import list_runs
from evalpin.suite.layout import RUNS

DEFAULT_DAYS, DEFAULT_KEEP = 30, 10
_DAY = 86_400
# No write takes this long, so a scratch file or an unheld lock of this age is a leftover.
_LITTER_SECONDS = 3600
Kind = Literal["outputs", "private runs", "private refs", "unfinished runs", "caches", "leftovers"]


class Stale(NamedTuple):
    kind: Kind
    # A file's path, or a ref's name.
    name: str
    size: int


def prune(project: Project, days: float, keep: int, with_unfinished: bool, dry_run: bool) -> list[Stale]:
    """Remove what is older than `days`, except what unfinished runs and each project's `keep` newest need."""
    stale = list(_stale(project, time.time() - days * _DAY, keep, with_unfinished))
    if not dry_run:
        for each in stale:
            if each.kind != "private refs":
                Path(each.name).unlink(missing_ok=True)
        if refs := [f"delete {each.name}\n" for each in stale if each.kind == "private refs"]:
            project.repository.git("update-ref", "--stdin", stdin="".join(refs).encode())
    return stale


def _projects(project: Project) -> Iterator[Project]:
    """All that share this repository's local data: those of a monorepo, and of linked work trees."""
    roots = {project.root}
    for line in os.fsdecode(project.repository.git("worktree", "list", "--porcelain")).splitlines():
        if line.startswith("worktree ") and (top := Path(line.removeprefix("worktree "))).is_dir():
            files = split_paths(
                run_git(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
            )
            roots |= {top / found[1] for path in files if (found := re.match(r"((?:.*/)?)evals/", path))}
    for root in roots:
        if (root / RUNS).is_dir():
            with suppress(EvalpinError):
                yield Project(root)


def _running(project: Project, run_id: str) -> bool:
    try:
        with claim(project, run_id):
            return False
    except Busy:
        return True


def _files(folder: Path, pattern: str, before: float) -> Iterator[tuple[Path, int]]:
    for path in sorted(folder.glob(pattern)):
        with suppress(FileNotFoundError):
            if (found := path.stat()).st_mtime < before:
                yield path, found.st_size


def _stale(project: Project, before: float, keep: int, with_unfinished: bool) -> Iterator[Stale]:
    needed: list[Header] = []
    ids: set[str] = set()
    litter = time.time() - _LITTER_SECONDS
    for each in _projects(project):
        listing = list_runs(each)
        newest_first = listing.runs[::-1]
        # A string of shards or failures must not push out the runs that `attribute` would take.
        whole = [run for run in newest_first if run.complete and not run.header["selection"]["partial"]]
        needed += [run.header for run in (*newest_first[:keep], *whole[:keep])]
        ids.update(
            re.findall(r"-([0-9a-f]{8,32})\.json", " ".join(error.message for error in listing.damaged))
        )
        for path, size in _files(each.root / RUNS, f".*{SCRATCH_SUFFIX}", litter):
            yield Stale("leftovers", str(path), size)
    journal = journal_folder(project)
    for started in unfinished(project, everywhere=True):
        run_id = started["header"]["id"]
        old = list(_files(journal, f"{run_id}.json", before)) if with_unfinished else []
        if old and not _running(project, run_id):
            yield Stale("unfinished runs", str(old[0][0]), old[0][1])
        else:
            needed.append(started["header"])
    ids |= {each for header in needed for each in (header["id"], *header["reused"])}
    for path in journal.glob("*.lock"):
        if _running(project, path.stem):
            ids.add(path.name.partition(".")[0])
    # A ledger and those that others keep beside it go together, when the last of them is old.
    outputs = outputs_folder(project)
    old_outputs = dict(_files(outputs, "*.log", before))
    ids |= {path.name.partition(".")[0] for path in outputs.glob("*.log") if path not in old_outputs}
    for path, size in old_outputs.items():
        if path.name.partition(".")[0] not in ids:
            yield Stale("outputs", str(path), size)
    for path, size in _files(project.local / "runs", "*/*.json", before):
        if path.stem.rpartition("-")[2] not in ids:
            yield Stale("private runs", str(path), size)
    commits = {header["uncommitted"] for header in needed}
    refs = project.repository.text(
        "for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix)", PRIVATE_REFS
    )
    for name, commit, *made in map(str.split, refs.splitlines()):
        if made and int(made[0]) < before and commit not in commits and name.rpartition("/")[2] not in ids:
            yield Stale("private refs", name, 0)
    cache = project.cache.path
    for path, size in _files(cache.parent, "*", time.time()):
        if not path.name.startswith(cache.name):
            yield Stale("caches", str(path), size)
    for path, size in _files(project.local, f"**/*{SCRATCH_SUFFIX}*", litter):
        yield Stale("leftovers", str(path), size)
