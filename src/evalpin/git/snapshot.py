"""One interface to a project's files, wherever they are. Paths are POSIX and relative to the project."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha1, sha256
from typing import TypeVar

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_BYTES, check_size, decode
from evalpin.git.project import Project

T = TypeVar("T")
# A key is git's id for the bytes, behind one of these for what is not a plain file.
LINK, SUBMODULE = "link:", "submodule:"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
LITTER = r"(?:^|/)(?:__pycache__/|\.DS_Store$|Thumbs\.db$|\.ipynb_checkpoints/)|\.(?:pyc|evalpin-tmp)$"


class Snapshot(ABC):
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.name = name
        self._listed: dict[str, list[str]] = {}

    @abstractmethod
    def _list(self, under: str) -> Iterable[str]: ...

    @abstractmethod
    def keys(self, paths: Iterable[str]) -> dict[str, str]:
        """For each listed path, a cheap name for its content: equal keys mean equal bytes."""

    @abstractmethod
    def chunks(self, path: str) -> Iterator[bytes]: ...

    def paths(self, under: str = "") -> list[str]:
        """The sorted files at or below `under`, without those that git ignores."""
        if under not in self._listed:
            folder = under + "/"
            wider = next(
                (known for known in self._listed if not known or folder.startswith(known + "/")), None
            )
            if wider is None:
                found = sorted(set(self._list(under)))
                joined = "\n".join(found)
                if any(mark in joined for mark in ("__", ".pyc", ".DS_", ".db", "-tmp", ".ipynb_")):
                    found = [path for path in found if not re.search(LITTER, path)]
            else:
                # In sorted order, what is below a folder stands together; `0` is the character after `/`.
                known = self._listed[wider]
                found = known[bisect_left(known, under) : bisect_right(known, under)]
                found += known[bisect_left(known, folder) : bisect_left(known, under + "0")]
            self._listed[under] = found
        return self._listed[under]

    def refuse_ignored(  # noqa: B027
        self, globs: Iterable[str], wanted: Callable[[str], object], folder: str | None = None
    ) -> None:
        """Refuse a wanted file that is left out of `paths` by a rule which was not written for it.

        `folder` is where a setting looks for cases; without it, the files are in the usual places of evals/.
        """

    def has(self, path: str) -> bool:
        return path in self.paths(path)

    def matching(self, pattern: str) -> list[str]:
        """The files that a file name, a folder or a glob (`*`, `?`, `**`) stands for."""
        base = glob_base(pattern)
        if base == pattern:
            return self.paths(base)
        matches = glob_matcher(pattern)
        return [path for path in self.paths(base) if matches(path)]

    def key(self, path: str) -> str:
        return self.keys([path])[path]

    def links(self, paths: Iterable[str]) -> list[str]:
        """Those of these listed paths that are symbolic links or submodules."""
        return [path for path, key in self.keys(paths).items() if key.startswith((LINK, SUBMODULE))]

    def refuse_links(self, paths: Iterable[str]) -> None:
        for path in self.links(paths):
            raise EvalpinError(
                f"{path}: links and submodules cannot be part of a suite",
                hint="put the file here, or name its place in evals/evalpin.toml",
            )

    def behind_links(self, paths: Iterable[str]) -> set[str]:
        """The project's files that the symbolic links among these paths lead to, through any number of links."""
        found: set[str] = set()
        links = self.links(paths)
        for link in links:
            if self.key(link).startswith(LINK):
                written = os.fsdecode(b"".join(self.chunks(link)))
                target = posixpath.normpath(posixpath.join(posixpath.dirname(link), written))
                if not re.match(r"/|[A-Za-z]:|\.\.?(/|$)", target):
                    new = [path for path in self.paths(target) if path not in found]
                    found.update(new)
                    links += self.links(new)
        return found

    def check_sizes(self, paths: Iterable[str]) -> None:  # noqa: B027
        """Refuse a listed file that is too large to read, where finding its key would mean reading it."""

    def read(self, path: str) -> bytes:
        self.check_sizes([path])
        self.refuse_links([path])
        parts, size = [], 0
        for chunk in self.chunks(path):
            parts.append(chunk)
            size += len(chunk)
            if size > MAX_BYTES:
                raise EvalpinError(
                    f"{path}: the file is over the limit of {MAX_BYTES >> 20} MiB",
                    hint="split it into smaller files",
                )
        data = b"".join(parts)
        if oid := lfs_oid(data):
            stored = self.project.repository.common_dir / "lfs/objects" / oid[:2] / oid[2:4] / oid
            if not stored.exists():
                raise EvalpinError(
                    f"{path}: only its Git LFS pointer is here", hint="run `git lfs fetch --all`"
                )
            check_size(stored.stat().st_size, path)
            return stored.read_bytes()
        return data

    def text(self, path: str) -> str:
        return decode(self.read(path), path)

    def parsed(self, path: str, parse: Callable[[str, str], T]) -> T | None:
        """`parse(text, path)`, remembered by content; None without the file. The value must be plain."""
        if not self.has(path):
            return None
        self.check_sizes([path])
        return self.project.cache.memo(
            parsed_key(parse, self.key(path)), lambda: parse(self.text(path), path)
        )

    def fingerprint(self, paths: Iterable[str]) -> str:
        """One key for these files' names and content."""
        keys = self.keys(paths)
        return sha256("\0".join([*keys, *keys.values()]).encode(errors="surrogateescape")).hexdigest()


def blob_id(size: int, chunks: Iterable[bytes]) -> str:
    """Git's id for these bytes, so that a file on disk and the same file in a commit share cache entries."""
    digest = sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def parsed_key(parse: Callable[[str, str], object], key: str) -> str:
    return f"{parse.__module__}.{parse.__qualname__}:{key}"


def glob_base(pattern: str) -> str:
    """The part of a pattern above its first wildcard."""
    fixed = re.split(r"[*?]", pattern, maxsplit=1)[0]
    return pattern if fixed == pattern else fixed.rpartition("/")[0]


def glob_matcher(*patterns: str) -> Callable[[str], object]:
    """Tests whether a path is at or below any of these files, folders or globs."""
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    choices = (
        "".join(
            wild.get(part) or re.escape(part) for part in re.split(r"(\*\*/|\*\*|\*|\?)", pattern or "**")
        )
        for pattern in patterns
    )
    return re.compile(f"(?:{'|'.join(choices)})(?:/.*)?", re.DOTALL).fullmatch


def lfs_oid(data: bytes) -> str | None:
    """The SHA-256 of the file that `data` stands for, if it is a Git LFS pointer."""
    found = data.startswith(LFS_POINTER) and re.search(rb"\noid sha256:([0-9a-f]{64})\n", data[:1024])
    return found[1].decode() if found else None
