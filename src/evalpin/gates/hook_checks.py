"""Verifies the suites that a commit or a push touches, and loads nothing for the others."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.hook_changes import Change, find_files
from evalpin.git.project import Project
from evalpin.git.repository import Repository
from evalpin.git.snapshot import Snapshot, glob_matcher
from evalpin.git.stored import Commit, Index, hook_index

_LOCK, _CONFIG = "evals/pins.lock", "evals/evalpin.toml"
# Other tools have an evals/ folder too; only evalpin has these.
_MARKS = (_LOCK, _CONFIG, "evals/judges/*/judge.toml")
_SUITE = ("evals/cases", "evals/fixtures", "evals/judges", "evals/rubrics", "evals/untraced.txt", *_MARKS)


class Finding(NamedTuple):
    change: Change
    prefix: str
    message: str
    hint: str | None
    # The exit status; 0 for a warning.
    status: int
    # Files of the suite outside evals/ that the commit would leave out, and the next lock would cover.
    unstaged: Sequence[str] = ()


def check_change(repository: Repository, change: Change) -> Iterator[Finding]:
    if not all(change.differences):
        return
    marks = find_files(repository, change, hook_index(), _MARKS)
    for prefix in _prefixes(repository, change, marks):
        differences = [
            [path[len(prefix) :] for path in paths if path.startswith(prefix)] for paths in change.differences
        ]
        if not all(differences):
            continue
        project = Project(repository.top / prefix, repository)
        snapshot = Commit(project, change.commit) if change.commit else Index(project)
        own = {path: key for path, key in marks.items() if _prefix(path) == prefix}
        try:
            if _touches_suite(snapshot, differences, own) and (own or snapshot.paths("evals/cases")):
                from evalpin.gates.verify import verify_suite
                from evalpin.pins.suite import Suite

                problems = verify_suite(Suite(snapshot), hook=True).problems
                unstaged = _unstaged(snapshot) if problems and not change.commit else []
                for problem in problems:
                    yield Finding(change, prefix, problem.message, problem.hint, 1, unstaged)
        except EvalpinError as error:
            # A sparse, partial clone has nothing of a suite that it leaves out; changes to it came from upstream.
            if isinstance(error, Undecided) and not (project.root / "evals").exists():
                yield Finding(change, prefix, "not checked: evals/ is outside this sparse checkout", None, 0)
            else:
                yield Finding(change, prefix, error.message, error.hint, error.status)


def _unstaged(index: Snapshot) -> list[str]:
    from evalpin.git.worktree import WorkTree
    from evalpin.suite.layout import Layout

    with suppress(EvalpinError):
        staged, present = (
            side.keys(path for path in Layout(side).paths if not path.startswith("evals/"))
            for side in (index, WorkTree(index.project))
        )
        return sorted({path for path, _ in staged.items() ^ present.items()})
    return []


def _prefix(path: str) -> str:
    """The project of a file that matches one of the marks."""
    depth = 4 if path.endswith("/judge.toml") else 2
    return "".join(folder + "/" for folder in path.split("/")[:-depth])


def _prefixes(repository: Repository, change: Change, marks: dict[str, str]) -> list[str]:
    """The projects: those with a mark, those that lose their lock, and those whose first lock is not staged."""
    paths = [path for paths in change.differences for path in paths if "evals/" in path]
    found = {
        _prefix(path) for path in [*marks, *(path for path in paths if f"/{path}".endswith("/" + _LOCK))]
    }
    if change.commit is None:
        near = {path[: f"/{path}".index("/evals/cases/")] for path in paths if "/evals/cases/" in f"/{path}"}
        found |= {prefix for prefix in near if os.path.exists(repository.top / prefix / _LOCK)}
    return sorted(found)


def _touches_suite(snapshot: Snapshot, differences: list[list[str]], marks: dict[str, str]) -> bool:
    def touched(*patterns: str) -> bool:
        matches = glob_matcher(*patterns)
        return all(
            any(matches(path) and not path.startswith("evals/runs/") for path in paths)
            for paths in differences
        )

    if touched(*_SUITE):
        return True
    settings = {path: key for path, key in marks.items() if not path.endswith(_LOCK)}
    return bool(settings) and touched(*_SUITE, *_mapped(snapshot, f"mapped:{settings!a}"))


def _mapped(snapshot: Snapshot, key: str) -> list[str]:
    """The paths and globs that the settings add to the suite, remembered by the settings' content."""
    cache = snapshot.project.cache
    known: dict[str, list[str]] = cache.get([key])
    if known:
        return known[key]
    from evalpin.files.shapes import Trail
    from evalpin.suite.layout import Layout

    patterns: list[str] = []

    # `Layout.roots` has only the folder above a glob, and fails where a commit deletes a mapped file.
    class Noting(Layout):
        def mapped(self, pattern: str, source: str, trail: Trail) -> list[str]:
            patterns.append(pattern)
            return super().mapped(pattern, source, trail)

    try:
        _ = Noting(snapshot).paths
    except Undecided:
        raise
    except EvalpinError:
        # If this change is what broke the suite, the path at fault is the last one noted.
        return patterns
    cache.put({key: patterns})
    return patterns
