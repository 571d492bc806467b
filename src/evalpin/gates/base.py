"""A change against its base: what it does to the test, and which of that is approved."""

from shlex import quote
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.gates.signoffs import SIGNOFFS, load_signoffs
from evalpin.gates.stages import load_gates
from evalpin.gates.weakening import Alteration, alterations, gate_alterations, readable_gates
from evalpin.git.repository import run_git
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit, at_revision
from evalpin.pins.drift import Problem
from evalpin.pins.suite import Suite


class Base(NamedTuple):
    name: str
    commit: Commit
    # None where the base has no suite that loads, as in the change that adopts evalpin.
    suite: Suite | None
    # Where the change left the base's history; `suite` where that cannot be told.
    fork: Suite | None
    altered: list[Alteration]
    # Who approved each weakening, by its digest.
    approved: dict[str, str]
    # What only looks like a weakening, since the base gained it after the change forked.
    behind: list[Alteration]

    @property
    def origin(self) -> str:
        """The revision that the change was made on: it cannot break what the base fixed later."""
        forked = self.fork.snapshot if self.fork and self.fork is not self.suite else None
        return forked.sha[:12] if isinstance(forked, Commit) else self.name

    @property
    def pending(self) -> list[Alteration]:
        return [each for each in self.altered if each.weakens and each.digest not in self.approved]

    @property
    def signed(self) -> list[tuple[Alteration, str | None]]:
        return [(each, self.approved.get(each.digest)) for each in self.altered]

    @property
    def hint(self) -> str:
        return (
            f"undo it, or have a reviewer run `evalpin approve changes --base {quote(self.name)}` "
            "and commit the sign-off"
        )

    def problems(self) -> list[Problem]:
        return [Problem("weakening", f"not approved: {each.message}", self.hint) for each in self.pending]


def _loaded(commit: Commit) -> Suite | None:
    try:
        suite = Suite(commit)
        return suite if suite.summary["count"] or commit.paths("evals") else None
    except EvalpinError as error:
        if error.status != 2:
            raise
        return None


def open_base(suite: Suite, revision: str) -> Base:
    project = suite.project
    commit = at_revision(project, revision)
    base = _loaded(commit)
    if base is None:
        lowered = gate_alterations(
            readable_gates(commit) or {}, load_gates(suite.snapshot) or {}, suite, suite
        )
        return Base(revision, commit, None, None, lowered, approvals(suite.snapshot, commit), [])
    found = alterations(base, suite)
    forked = run_git(project.root, "merge-base", "HEAD", commit.sha).stdout.decode().strip()
    fork, behind = base, []
    if forked and forked != commit.sha and (fork := _loaded(Commit(project, forked)) or base) is not base:
        own = {(each.kind, each.subject) for each in alterations(fork, suite)}
        behind = [each for each in found if (each.kind, each.subject) not in own]
        found = [each for each in found if (each.kind, each.subject) in own]
    return Base(revision, commit, base, fork, found, approvals(suite.snapshot, commit), behind)


def approvals(change: Snapshot, base: Snapshot) -> dict[str, str]:
    """A sign-off that the base already has was for an earlier change."""
    spent = set(base.paths(SIGNOFFS))
    return {
        item["digest"]: signoff["by"]
        for path, signoff in load_signoffs(change, "weakening").items()
        if path not in spent
        for item in signoff["signed"]
    }
