"""Finding an old suite by its hash or its name. Commit ids do not survive a squash or a rebase; content does."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit, Index, at_revision
from evalpin.git.worktree import WorkTree
from evalpin.pins.lock import LOCK, read_lock
from evalpin.pins.suite import Suite


def readable(snapshots: Iterable[Snapshot]) -> Iterator[Suite]:
    """The suites of those snapshots that hold a valid one."""
    for snapshot in snapshots:
        try:
            suite = Suite(snapshot)
            _ = suite.summary
        except EvalpinError:
            continue
        yield suite


def commits(project: Project, *arguments: str) -> Iterator[Commit]:
    """The commits that `git log` lists for these arguments, from all refs."""
    for sha in project.repository.text(
        "log", "--all", "--format=%H", "--no-patch", "--no-show-signature", *arguments
    ).split():
        yield Commit(project, sha)


def present(project: Project, shas: Iterable[str | None]) -> Iterator[Commit]:
    """Those of these commits that this clone has."""
    return (Commit(project, sha) for sha in dict.fromkeys(shas) if sha and project.repository.find(sha))


def _naming(project: Project, text: str) -> Iterator[Commit]:
    """The commits whose lock gained or lost a line that matches."""
    return commits(project, "--full-history", "-m", f"-G{text}", "--", project.prefix + LOCK)


def nearby_suites(project: Project, pin: str) -> Iterator[Suite]:
    """The suites most likely to share files with the one that has this pin."""
    if head := project.repository.find("HEAD"):
        yield from readable([Commit(project, head)])
    yield from readable([Index(project)])
    # A partial clone may be offline, and this search only adds detail to a message.
    with suppress(EvalpinError):
        yield from readable(_naming(project, pin))


def candidates(project: Project, pin: str, first: Iterable[str | None] = ()) -> Iterator[Suite]:
    """Every suite with this pin, likeliest first: in the work tree, the commits `first`, then history."""

    def snapshots() -> Iterator[Snapshot]:
        yield WorkTree(project)
        yield from present(project, first)
        yield from _naming(project, pin)
        roots = ["evals"]
        with suppress(EvalpinError):
            roots = Suite(WorkTree(project)).layout.roots
        yield from commits(project, "--full-history", "--", *(project.prefix + root or "." for root in roots))

    return (suite for suite in readable(snapshots()) if suite.pins["suite"] == pin)


def find_suite(project: Project, pin: str, first: Iterable[str | None] = ()) -> Suite:
    if suite := next(candidates(project, pin, first), None):
        return suite
    repository = project.repository
    raise Undecided(
        f"no commit in this {'shallow ' * repository.shallow}clone holds the suite {pin[:12]}",
        hint=repository.fetch_hint()
        if repository.shallow
        else "fetch the branch that it was on, or run both sides again",
    )


def suite_named(project: Project, name: str) -> Suite:
    """The suite at a revision, in the work tree (`.`), or the one called `v36`, or `v36@<start of its hash>`."""
    if name == ".":
        return Suite(WorkTree(project))
    named = re.fullmatch(r"[vV](\d+)(?:@([0-9a-f]+))?", name)
    if not named:
        return Suite(at_revision(project, name))
    pins: dict[str, None] = {}
    for snapshot in (WorkTree(project), *_naming(project, f"^version = {named[1]}[^0-9]?$")):
        with suppress(EvalpinError):
            lock = read_lock(snapshot)
            if lock and lock["version"] == int(named[1]) and lock["pins"]["suite"].startswith(named[2] or ""):
                pins[lock["pins"]["suite"]] = None
    if len(pins) > 1:
        choices = " or ".join(f"`v{named[1]}@{pin[:8]}`" for pin in pins)
        raise EvalpinError(
            f"{name} names {len(pins)} suites, locked on different branches", hint=f"write {choices}"
        )
    if pins:
        suite = find_suite(project, next(iter(pins)))
        suite.snapshot.name = name
        return suite
    if project.repository.find(name) or project.repository.shallow:
        return Suite(at_revision(project, name))
    raise EvalpinError(f"no lock in this repository's history is {name}", hint="see `evalpin log --suite`")
