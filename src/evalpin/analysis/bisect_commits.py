"""The commits between two revisions that changed the agent."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.commits import ancestry, touched
from evalpin.git.project import Project
from evalpin.git.repository import run_git
from evalpin.git.snapshot import glob_base
from evalpin.git.stored import Commit
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runs.store import find_run
from evalpin.suite.settings import CONFIG


class Line(NamedTuple):
    # The good end, then each commit that gave the agent a new pin.
    shas: list[str]
    # The good end, then every commit, those too that left the pin alone.
    chain: list[str]


def commit_named(project: Project, name: str) -> str:
    """A revision, or the commit that a run was made from."""
    if sha := project.repository.find(name):
        return sha
    run = find_run(project, name)
    if (
        run
        and run.record["source"] != "regrade"
        and (made := run.record["uncommitted"] or run.record["commit"])
    ):
        return project.repository.resolve(made)
    return project.repository.resolve(name)


def agent_at(fixed: Suite, sha: str) -> AgentCode:
    code = AgentCode(Suite(Commit(fixed.project, sha)))
    if code.kind is None:
        # The agent is often older than the file that says how to call it.
        code.settings = fixed.config.get("agent", {})
    return code


def line_between(fixed: Suite, good: str, bad: str, unpinned: Collection[str] = ()) -> Line:
    """Along first parents, so that a merged branch is one step: its early commits may lack what `good` has."""
    repository = fixed.project.repository
    graph = ancestry(repository, "--ancestry-path", f"{good}..{bad}")
    if not graph:
        raise _no_line(fixed.project, good, bad)
    chain = [bad]
    while chain[-1] != good:
        chain.append(next(parent for parent in graph[chain[-1]] if parent == good or parent in graph))
    chain.reverse()
    return Line(list(_new_pins(fixed, chain, unpinned)), chain)


def branch_of(fixed: Suite, merge: str, unpinned: Collection[str]) -> Line | None:
    """The commits of the branch that `merge` brought in, from where it forked, and then the merge."""
    repository = fixed.project.repository
    parents = ancestry(repository, "-1", merge)[merge]
    if len(parents) != 2:
        return None
    own = ancestry(repository, "--first-parent", f"{parents[0]}..{parents[1]}")
    if not own or not (fork := [*own.values()][-1]):
        return None
    chain = [fork[0], *reversed(own), merge]
    return Line(list(_new_pins(fixed, chain, unpinned)), chain)


def _no_line(project: Project, good: str, bad: str) -> EvalpinError:
    repository = project.repository
    if good == bad:
        return EvalpinError(f"GOOD and BAD are both {good[:7]}", hint="name an older commit as GOOD")
    base = run_git(repository.top, "merge-base", good, bad).stdout.decode().strip()
    if base == bad:
        return EvalpinError("BAD is older than GOOD", hint="name the older commit first")
    if not base and repository.shallow:
        return Undecided("this shallow clone lacks the commits in between", hint=repository.fetch_hint())
    return EvalpinError(
        f"GOOD ({good[:7]}) is not an ancestor of BAD ({bad[:7]})",
        hint=f"name {base[:7]}, where they forked, as GOOD" if base else "name two commits of one branch",
    )


def _new_pins(fixed: Suite, chain: list[str], unpinned: Collection[str]) -> Iterator[str]:
    project = fixed.project
    edges = [(child, parent) for parent, child in pairwise(chain)]
    pin, watched = _pin(fixed, chain[0])
    yield chain[0]
    for (sha, _), files in touched(project.repository, edges, [project.prefix]).items():
        previous = pin
        if any(path.startswith(watched) for path in files):
            pin, watched = _pin(fixed, sha)
        if pin != previous or any(project.prefix + path in files for path in unpinned):
            yield sha


def _pin(fixed: Suite, sha: str) -> tuple[str, tuple[str, ...]]:
    """The pin of the agent's code, and how the paths start that could change it."""
    prefix = fixed.project.prefix
    try:
        code = agent_at(fixed, sha)
        bases = map(glob_base, code.settings.get("paths", [""]))
        return code.code, tuple(prefix + path for path in (CONFIG, *bases))
    except EvalpinError:
        # It may have changed the agent, and trying it will say why it cannot run.
        return sha, (prefix,)
