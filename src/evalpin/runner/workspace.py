"""A snapshot made ready to run: the project's own folder for the work tree, else a temporary copy."""

import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path

from evalpin.errors import EvalpinError, Undecided
from evalpin.git.repository import clean_environment, run_git
from evalpin.git.snapshot import SUBMODULE
from evalpin.git.stored import Commit
from evalpin.git.worktree import WorkTree
from evalpin.pins.digests import canonical_bytes
from evalpin.pins.suite import Suite
from evalpin.runner.faults import Crashed, Secrets, Unavailable
from evalpin.runner.processes import Children, Place, import_roots
from evalpin.suite.settings import AgentSettings, load_config

_SETUP_SECONDS = 1800


class Workspace:
    def __init__(self, suite: Suite, children: Children, git_lock: threading.RLock) -> None:
        self.suite, self.children = suite, children
        # A repository's readers serve one thread at a time.
        self.lock = git_lock
        # The files on disk that calls have come to depend on.
        self.in_use: set[str] = set()
        # Where a work tree is itself a copy: the root of the project that it was made from.
        self.original: Path | None = None
        self._place: Place | None = None
        self._fault: EvalpinError | None = None
        self._swept: set[str] = set()

    def place(self) -> Place:
        with self.lock:
            if self._fault:
                raise self._fault
            if self._place is None:
                try:
                    self._place = self._prepare()
                except EvalpinError as error:
                    self._fault = error
                    raise
            if len(self._swept) < len(self.in_use):
                _drop_stale_bytecode(self._place.root, new := self.in_use - self._swept)
                self._swept |= new
            return self._place

    def _prepare(self) -> Place:
        snapshot = self.suite.snapshot
        here = Place(self.suite.project.root, clean_environment(), None)
        if isinstance(snapshot, Commit):
            return self._copy(snapshot, here)
        if self.original:
            setup = self.suite.config.get("agent", {}).get("setup")
            return self._set_up(here.root, here._replace(root=self.original), setup)
        return here._replace(env=here.env | {"PWD": str(here.root)})

    def _copy(self, commit: Commit, here: Place) -> Place:
        from evalpin.git.copies import copy_out

        root = copy_out(commit, self.children.folder())
        # An old revision may predate the settings that replaying it needs.
        today: AgentSettings = {}
        with suppress(EvalpinError):
            today = load_config(WorkTree(commit.project)).get("agent", {})
        then = self.suite.config.get("agent", {})
        for name in {*today.get("link", []), *then.get("link", [])}:
            link, target = root / name, here.root / name
            if commit.has(name) and commit.key(name).startswith(SUBMODULE):
                link.rmdir()
            if target.exists() and not os.path.lexists(link) and link.resolve().is_relative_to(root):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(target, target.is_dir())
        return self._set_up(root, here, then.get("setup") or today.get("setup"))

    def _set_up(self, root: Path, here: Place, setup: list[str] | None) -> Place:
        # A Python command would otherwise find today's code through an editable install.
        given = [entry for entry in here.env.get("PYTHONPATH", "").split(os.pathsep) if entry]
        editable = [
            entry
            for entry in sys.path
            if "site-packages" not in entry and Path(entry).is_relative_to(here.root)
        ]
        search = [
            *import_roots([root, root / "src"], self.suite.config.get("agent", {}).get("call", "")),
            *(moved(entry, Place(root, {}, here.root)) for entry in given + editable),
        ]
        place = Place(
            root, here.env | {"PYTHONPATH": os.pathsep.join(map(str, search)), "PWD": str(root)}, here.root
        )
        if setup:
            try:
                self.children.call(setup, root, place.env, b"", _SETUP_SECONDS)
            except (Crashed, Unavailable) as fault:
                raise Undecided(
                    f"`setup` in the copy of {self.suite.snapshot.name} {Secrets().hide(str(fault))}",
                    hint="correct [agent] setup",
                ) from None
        return place

    def fixtures(self, files: dict[str, str]) -> Path:
        """A fresh folder with these fixtures, as they are pinned."""
        folder = self.children.folder()
        for name, path in files.items():
            with self.lock:
                content = canonical_bytes(self.suite.snapshot.read(path))
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder

    def require_supplied(self, error: str) -> None:
        """A crash in a copy, for want of a file that the project has beside its pins, is not the agent's."""
        snapshot, project = self.suite.snapshot, self.suite.project
        if isinstance(snapshot, Commit) and self._place:
            root = self._place.root
            path = wanted_file(error.replace(os.path.join(root, ""), ""))
            if (
                path
                and (project.root / path).exists()
                and not (root / path).exists()
                and not run_git(project.root, "ls-files", "--", path).stdout
            ):
                raise Undecided(
                    f"the agent needs {path}, which git does not track and the copy of {snapshot.name} lacks",
                    hint="name it in [agent] link, or make it in [agent] setup",
                )

    def edited(self) -> list[str]:
        """The files in use that were written to since they were pinned."""
        snapshot = self.suite.snapshot
        edited = snapshot.edited(list(self.in_use)) if isinstance(snapshot, WorkTree) else []
        return sorted(path for path in edited if not _is_own_output(self.suite.project.root / path))


def _is_own_output(path: Path) -> bool:
    """With `evalpin run > run.log 2>&1`, the default pin takes in a file that grows and is no part of the agent."""
    try:
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    except OSError:
        return False


def wanted_file(error: str) -> str | None:
    """The relative path that an error of Python or Node says is not there."""
    if re.search(r"Cannot find (module|package) '[@\w][^':]*'", error):
        return "node_modules"
    found = re.search(r"(?i)(?:no such file or directory[:,](?: \w+)?|cannot find module) '(.+?)'", error)
    return found[1] if found and not os.path.isabs(found[1]) else None


def _drop_stale_bytecode(root: Path, paths: set[str]) -> None:
    """Python trusts a .pyc after an edit that keeps the size and the second; a command would run unpinned code."""
    for folder in {path.rpartition("/")[0] for path in paths if path.endswith(".py")}:
        for cached in (root / folder / "__pycache__").glob("*.pyc"):
            with suppress(OSError):
                source = (root / folder / f"{cached.name.partition('.')[0]}.py").stat()
                if cached.stat().st_mtime_ns <= max(source.st_mtime_ns, source.st_ctime_ns):
                    cached.unlink()


def moved(word: str, place: Place) -> str:
    """A word of a command, pointing into the copy where it pointed at a file that the copy has too."""
    if (
        place.original
        and os.path.isabs(word)
        and (real := Path(word).parent.resolve() / Path(word).name).is_relative_to(place.original)
    ):
        copied = place.root / real.relative_to(place.original)
        return str(copied) if copied.exists() else word
    return word
