"""Snapshots of what git stores: a commit, or the index."""

import os
from collections.abc import Iterable, Iterator

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.repository import split_paths
from evalpin.git.snapshot import LINK, SUBMODULE, Snapshot

_KINDS = {"120000": LINK, "160000": SUBMODULE}
_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class _Stored(Snapshot):
    def __init__(self, project: Project, name: str) -> None:
        super().__init__(project, name)
        self._keys: dict[str, str] = {}

    def keys(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._keys[path] for path in paths}

    def chunks(self, path: str) -> Iterator[bytes]:
        chunks = self.project.repository.chunks(self._keys[path].removeprefix(LINK))
        if chunks is None:
            raise Undecided(f"{path}: git lacks its content at {self.name}", hint=self._fetch_hint(path))
        return chunks

    def _fetch_hint(self, path: str) -> str:
        import shlex

        # In a partial clone, reading a file fetches it; `git fetch` applies the filter again and does not.
        top = shlex.quote(f":/{self.project.prefix}{path.partition('/')[0]}")
        source = self.sha if isinstance(self, Commit) else "--cached"
        return (
            f"while online, run `git grep -c '' {source} -- {top}`, which fetches what a partial clone lacks"
        )


class Commit(_Stored):
    def __init__(self, project: Project, sha: str, name: str | None = None) -> None:
        super().__init__(project, name or sha[:7])
        self.sha = sha

    def _list(self, under: str) -> Iterable[str]:
        prefix = self.project.prefix
        listing = self.project.repository.git("ls-tree", "-r", "-z", self.sha, "--", prefix + under or ".")
        for entry in split_paths(listing):
            head, _, path = entry.partition("\t")
            path = path[len(prefix) :]
            self._keys[path] = _KINDS.get(head[:6], "") + head.rpartition(" ")[2]
            yield path


def at_revision(project: Project, revision: str) -> Commit:
    return Commit(project, project.repository.resolve(revision), revision)


def hook_index() -> dict[str, str]:
    """The environment that makes git read the index being committed.

    `git commit -a` and `git commit PATH` build a temporary one; the usual one would show the wrong cases.
    """
    index = os.environ.get("GIT_INDEX_FILE")
    return {"GIT_INDEX_FILE": index} if index else {}


class Index(_Stored):
    """What the next commit would hold."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "the index")

    def _list(self, under: str) -> Iterable[str]:
        git, prefix = self.project.repository.git, self.project.prefix
        place = ("-z", "--", prefix + under or ".")
        found = {}
        for entry in split_paths(git("ls-files", "--stage", *place, env=hook_index())):
            head, _, path = entry.partition("\t")
            if head[-1] != "0":
                raise EvalpinError(
                    f"{path} has an unresolved merge conflict", hint=f"resolve it, then run `git add {path}`"
                )
            found[path[len(prefix) :]] = _KINDS.get(head[:6], "") + head[7:-2]
        if any(empty in found.values() for empty in _EMPTY_BLOBS):
            # `git add -N` lists a file as empty, yet the commit leaves it out.
            intended = git("diff-files", "--name-only", "--diff-filter=A", *place, env=hook_index())
            for path in split_paths(intended):
                found.pop(path[len(prefix) :], None)
        self._keys |= found
        return found
