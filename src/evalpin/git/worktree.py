"""The snapshot of the files on disk."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator

from evalpin.errors import EvalpinError
from evalpin.files.text import check_size
from evalpin.git.ignored import ignore_rules, ignored_files, is_aimed
from evalpin.git.project import EVALS, Project
from evalpin.git.repository import CHUNK, run_git, split_paths
from evalpin.git.snapshot import LINK, LITTER, SUBMODULE, Snapshot, blob_id

# Mode, size, change times and inode. An edit that restores the modification time still moves ctime.
Stamp = tuple[int, int, int, int, int]
# A file this fresh could change again within one tick of its file system's clock.
_SETTLED_NS = 2_000_000_000
# Threads hash faster from this many bytes on, in all and in the average file.
_THREADED_BYTES, _THREADED_FILE_BYTES = 32 << 20, 256 << 10
_SUITE_FOLDERS = tuple(f"{EVALS}/{part}/" for part in ("cases", "fixtures", "judges", "rubrics"))


class WorkTree(Snapshot):
    """Each file as it was when first listed; reading one that has changed since is an error."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "the work tree")
        self._root = os.path.join(project.root, "")
        self._stamps: dict[str, Stamp] = {}
        self._keys: dict[str, str] = {}
        self._remembered: dict[str, dict[str, tuple[Stamp, str]]] = {}
        self._started = time.time_ns()

    def _stamp(self, path: str) -> Stamp | None:
        try:
            found = os.lstat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino

    def _list(self, under: str) -> Iterable[str]:
        prefix = self.project.prefix
        listing = self.project.repository.git(
            "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", prefix + under or "."
        )
        absent = []
        for path in split_paths(listing):
            path = path[len(prefix) :].removesuffix("/")
            stamp = self._stamps.get(path) or self._stamp(path)
            if stamp and (not stat.S_ISDIR(stamp[0]) or os.path.exists(f"{self._root}{path}/.git")):
                self._stamps[path] = stamp
                yield path
            elif path.startswith(_SUITE_FOLDERS):
                absent.append(prefix + path)
        if absent:
            self._refuse_sparse(set(absent))

    def _refuse_sparse(self, absent: set[str]) -> None:
        """A file that a sparse checkout leaves out was not removed, and a lock without it would be wrong."""
        folder = self.project.prefix + EVALS
        for entry in split_paths(self.project.repository.git("ls-files", "-z", "-t", "--", folder)):
            if entry[0] == "S" and entry[2:] in absent:
                raise EvalpinError(
                    f"{entry[2:]}: this sparse checkout leaves out a part of the suite",
                    hint=f"run `git sparse-checkout add {folder}` at the top of the repository",
                )

    def refuse_ignored(
        self, globs: Iterable[str], wanted: Callable[[str], object], folder: str | None = None
    ) -> None:
        found = ignored_files(self.project, globs)
        hidden = [path for path in found if wanted(path) and not re.search(LITTER, path)]
        for path, rule in ignore_rules(self.project, hidden).items() if hidden else ():
            if not is_aimed(self.project, rule, path, folder):
                raise EvalpinError(
                    f"{rule} makes git ignore {path}, so it would be missing from the suite",
                    hint=f"in {EVALS}/.gitignore, write `!{rule.pattern}` to keep such files, "
                    f"or `{rule.pattern}` to leave them out on purpose"
                    if folder is None
                    else "keep it with `git add -f`, or narrow `paths` under [cases] to leave it out",
                )

    def links(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not stat.S_ISREG(self._stamps[path][0])]

    def check_sizes(self, paths: Iterable[str]) -> None:
        for path in paths:
            check_size(self._stamps[path][1], path)

    def keys(self, paths: Iterable[str]) -> dict[str, str]:
        paths = list(paths)
        new = [path for path in paths if path not in self._keys]
        # Kept apart, so that checking a suite does not load the entries of a large agent.
        self._learn("suite", [path for path in new if path.startswith(EVALS + "/")])
        self._learn("rest", [path for path in new if path not in self._keys])
        return {path: self._keys[path] for path in paths}

    def _learn(self, part: str, paths: list[str]) -> None:
        if not paths:
            return
        entry = f"stamps:{part}:{self._root!a}"
        if part not in self._remembered:
            self._remembered[part] = self.project.cache.get([entry]).get(entry, {})
        remembered, learnt, unknown = self._remembered[part], 0, []
        for path in paths:
            stamp, known = self._stamps[path], remembered.get(path)
            if known and known[0] == stamp:
                self._keys[path] = known[1]
            elif stat.S_ISDIR(stamp[0]):
                self._keys[path] = self._submodule(path)
            else:
                unknown.append(path)
        for path, key in zip(unknown, self._hash_each(unknown), strict=True):
            self._keys[path], stamp = key, self._stamps[path]
            if self._started - max(stamp[2:4]) > _SETTLED_NS:
                remembered[path] = stamp, key
                learnt += stamp[1] + 4096
        # Hashing a few small files again is cheaper than rewriting the table.
        if learnt > 100 * len(remembered) + (1 << 16):
            self.project.cache.put({entry: remembered})

    def _hash_each(self, paths: list[str]) -> Iterable[str]:
        size = sum(self._stamps[path][1] for path in paths)
        if size < max(_THREADED_BYTES, len(paths) * _THREADED_FILE_BYTES):
            return map(self._hash, paths)
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self._hash, paths))

    def _hash(self, path: str) -> str:
        mode, size = self._stamps[path][:2]
        return (LINK if stat.S_ISLNK(mode) else "") + blob_id(size, self._content(path))

    def _submodule(self, path: str) -> str:
        folder = self.project.root / path
        edits = run_git(folder, "diff", "--binary", "--no-ext-diff", "HEAD").stdout
        commit = run_git(folder, "rev-parse", "HEAD").stdout.decode().strip()
        return SUBMODULE + commit + (f"+{hashlib.sha256(edits).hexdigest()}" if edits else "")

    def _content(self, path: str) -> Iterator[bytes]:
        if stat.S_ISLNK(self._stamps[path][0]):
            yield os.fsencode(os.readlink(self._root + path).replace(os.sep, "/"))
            return
        with open(self._root + path, "rb", buffering=0) as file:
            while chunk := file.read(min(CHUNK, self._stamps[path][1] + 1)):
                yield chunk

    def chunks(self, path: str) -> Iterator[bytes]:
        yield from self._content(path)
        if self.edited([path]):
            raise EvalpinError(f"{path} changed while evalpin was reading it", hint="run the command again")

    def edited(self, paths: Iterable[str]) -> list[str]:
        """Those of these listed files that were written to or removed since."""
        return [
            path
            for path in paths
            if self._stamp(path) != self._stamps[path] and not stat.S_ISDIR(self._stamps[path][0])
        ]
