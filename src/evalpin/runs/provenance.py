"""Whether another tool's results can have come from the files in the work tree."""

from contextlib import suppress
from pathlib import Path

from evalpin.errors import EvalpinError
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit
from evalpin.pins.agent import AgentCode
from evalpin.pins.digests import file_digests
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runs.importers import Results
from evalpin.suite.settings import CONFIG

_HINT = "run the tool again, or say where the results came from: `--at REV`, or `--at .` for these very files"


def require_fresh(code: AgentCode, results: Results, file: Path) -> None:
    """A commit moves no file's time, so results made just before one still pass."""
    project, tree = code.suite.project, code.suite.snapshot
    shown = project.show(file)
    # Settings are mostly written after the first results, to say where the files are.
    pinned = sorted({*code.paths, *code.suite.layout.paths} - {CONFIG})
    if results.commit:
        named = project.repository.find(results.commit)
        if named and not results.dirty:
            if differing := _differing(code, pinned, Commit(project, named)):
                raise EvalpinError(
                    f"{shown}: the results name commit {named[:7]}, where {listed(differing, 3)} differed",
                    hint=f"run the tool again, or pass `--at {named[:7]}`",
                )
            return
        if not named or _newest(code, named, "--not", "HEAD"):
            raise EvalpinError(
                f"{shown}: the results name commit {results.commit}, which is not HEAD or before it",
                hint=_HINT,
            )
    started = written = file.stat().st_mtime
    if results.created:
        # A time in whole seconds was rounded down.
        started = min(written, results.created.timestamp() + (not results.created.microsecond))
    newer = [path for path in pinned if (project.root / path).lstat().st_mtime > started]
    if earlier := _newest(code, f"--before=@{int(started)} +0000", "HEAD"):
        then = Commit(project, earlier)
        newer += [path for path in _gone(tree, then) if _folder_time(project.root / path) > written]
        if not newer and _resettled(code, then) and (project.root / CONFIG).stat().st_mtime > started:
            newer.append(CONFIG)
    if not newer and not results.created and tree.has(shown):
        # A checkout gives a committed file a new time. One written after the index is the tool's own work.
        if not (index := project.repository.git_dir / "index").exists() or written > index.stat().st_mtime:
            return
        added = _newest(code, "HEAD", "--", project.prefix + shown)
        if added and (kept := Commit(project, added)).has(shown) and kept.key(shown) == tree.key(shown):
            newer = _differing(code, pinned, kept)
    if newer:
        raise EvalpinError(
            f"{shown}: the results are older than the last change to {listed(newer, 3)}",
            hint=f"{_HINT}; if the tool itself writes there, make git ignore it",
        )


def _newest(code: AgentCode, *revisions: str) -> str | None:
    repository = code.suite.project.repository
    return repository.text("rev-list", "-1", *revisions) if repository.find("HEAD") else None


def _differing(code: AgentCode, pinned: list[str], commit: Commit) -> list[str]:
    tree, there = code.suite.snapshot, set(commit.paths())
    ours, theirs = file_digests(tree, pinned), file_digests(commit, there.intersection(pinned))
    differing = [path for path in pinned if ours[path] != theirs.get(path)]
    return differing + _gone(tree, commit) + [CONFIG] * _resettled(code, commit)


def _gone(tree: Snapshot, commit: Commit) -> list[str]:
    """The files that the commit pins and the tree lacks."""
    gone = set(commit.paths()).difference(tree.paths())
    if gone:
        with suppress(EvalpinError):
            suite = Suite(commit)
            gone &= {*AgentCode(suite).paths, *suite.layout.paths}
    return sorted(gone)


def _resettled(code: AgentCode, commit: Commit) -> bool:
    """Whether the commit ran the tool with another command."""
    with suppress(EvalpinError):
        then = Suite(commit).config.get("harness")
        now = code.suite.config.get("harness")
        return bool(then and now and then["command"] != now["command"])
    return False


def _folder_time(path: Path) -> float:
    """No earlier than the removal of this file."""
    return next(folder for folder in path.parents if folder.is_dir()).stat().st_mtime
