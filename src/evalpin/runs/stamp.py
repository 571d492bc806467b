"""What a record says of the files that ran, computed from them and never copied from the lock."""

import os
import sys
from datetime import UTC, datetime
from typing import Any, cast

from evalpin import __version__
from evalpin.errors import EvalpinError
from evalpin.git.stored import Commit
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode, agent_pin
from evalpin.pins.digests import file_digests
from evalpin.pins.drift import current_lock
from evalpin.pins.lock import LOCK
from evalpin.pins.suite import Suite
from evalpin.runs.record import CaseResult, Header, JudgeStamp, Selection
from evalpin.runs.scores import Graded
from evalpin.suite.cases import Case

GATES = "evals/gates.yml"
_ABOUT = 60


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def stamp(
    agent: AgentCode, name: str, source: str, selection: Selection, trials: int, service: str = ""
) -> Header:
    """The header of a new run of this agent's tree. Uncommitted files are kept under a private ref."""
    header = describe_run(agent, name, source, selection, trials, service)
    if isinstance(agent.suite.snapshot, WorkTree):
        header["uncommitted"] = _keep(agent, header["commit"], header["id"])
    return header


def describe_run(
    agent: AgentCode, name: str, source: str, selection: Selection, trials: int, service: str = ""
) -> Header:
    suite, run_id = agent.suite, os.urandom(4).hex()
    snapshot, summary, lock = suite.snapshot, suite.summary, current_lock(suite)
    parts = agent.parts(service)
    commit = snapshot.sha if isinstance(snapshot, Commit) else suite.project.repository.find("HEAD")
    judges: dict[str, JudgeStamp] = {
        judge.name: {
            "pin": summary["judges"][judge.name]["pin"],
            "rubrics": judge.settings.get("rubrics", []),
            "deterministic": judge.settings.get("deterministic", False),
            "critical": judge.settings.get("critical", False),
        }
        for judge in suite.layout.judges.values()
    }
    return {
        "format": 1,
        "id": run_id,
        # A command line may hold bytes that are not UTF-8, which would fail the record after the last call.
        "name": name.encode(errors="replace").decode(),
        "created": now(),
        "evalpin": __version__,
        "source": source,
        "reused": [],
        "commit": commit,
        "uncommitted": None,
        "locked": lock is not None,
        "pins": {**suite.pins, "agent": agent_pin(parts)},
        "labels": {
            "agent": agent.label(commit),
            "suite": f"v{lock['version']}" if lock else f"unlocked@{suite.pins['suite'][:8]}",
            "judges": {
                judge: f"{judge}-v{lock['judges'][judge]['version']}"
                if lock and judge in lock["judges"]
                else f"{judge}@{judges[judge]['pin'][:8]}"
                for judge in judges
            },
        },
        "agent": {"kind": cast(Any, agent.kind), "verified": agent.verified, "parts": parts},
        "judges": judges,
        "rubrics": summary["rubrics"],
        "selection": selection,
        "trials": trials,
        "gates": snapshot.text(GATES).split("\n") if snapshot.has(GATES) else None,
        "usage": {},
        "notes": [],
    }


def _keep(agent: AgentCode, head: str | None, run_id: str) -> str | None:
    """A private commit of the pinned files, if they are not the ones in `head`."""
    suite = agent.suite
    tree = suite.snapshot
    assert isinstance(tree, WorkTree)
    pinned = [*agent.paths, *suite.layout.paths]
    differing = pinned
    if head:
        committed = Commit(suite.project, head)
        there = set(committed.paths())
        shared = [path for path in pinned if path in there]
        ours, theirs = tree.keys(shared), committed.keys(shared)
        # Keys also differ where only line ends or an LFS pointer do.
        unsure = [path for path in shared if ours[path] != theirs[path]]
        ours, theirs = file_digests(tree, unsure), file_digests(committed, unsure)
        differing = [path for path in unsure if ours[path] != theirs[path]]
        differing += [path for path in pinned if path not in there]
        if gone := there.difference(tree.paths()):
            differing += gone.intersection(_pinned_in(committed, gone))
    if not differing:
        return None
    from evalpin.git.copies import keep_uncommitted

    commit = keep_uncommitted(
        suite.project, head, [*differing, *tree.paths(LOCK), *tree.paths(GATES)], f"runs/{run_id}"
    )
    if edited := tree.edited(pinned):
        raise EvalpinError(f"{edited[0]} changed while evalpin was reading it", hint="run the command again")
    return commit


def _pinned_in(commit: Commit, otherwise: set[str]) -> set[str]:
    try:
        suite = Suite(commit)
        return {*AgentCode(suite).paths, *suite.layout.paths}
    except EvalpinError:
        return otherwise


def case_result(case: Case, result: Graded, omitted: list[str] | None = None) -> CaseResult:
    """A case's line in a record."""
    notes = case.notes
    entry: dict[str, Any] = {"outcomes": result.outcomes, "graders": result.graders}
    if omitted:
        entry["omitted"] = omitted
    entry |= {key: notes[key] for key in ("critical", "group", "tags", "known_failure") if key in notes}
    # Thousands of cases have the same few of these.
    if "group" in entry:
        entry["group"] = sys.intern(entry["group"])
    if "tags" in entry:
        entry["tags"] = [sys.intern(tag) for tag in entry["tags"]]
    about = " ".join(_first_text(notes.get("description") or case.given)[: 4 * _ABOUT].split())
    entry["about"] = about if len(about) <= _ABOUT else about[: _ABOUT - 1] + "…"
    entry["file"], entry["digests"] = case.path, list(case.digests)
    return cast(CaseResult, entry)


def _first_text(value: Any) -> str:
    """The text that best tells a reader what a value is about."""
    if isinstance(value, dict):
        return max(map(_first_text, value.values()), key=len, default="")
    if isinstance(value, list):
        spoken = [item for item in value if not isinstance(item, dict) or item.get("role") != "system"]
        return _first_text(spoken[0]) if spoken else ""
    return "" if value is None else str(value)
