"""A project: the folder that holds `evals/`, and its repository."""

import os
from functools import cached_property
from pathlib import Path

from evalpin.errors import EvalpinError
from evalpin.git.cache import Cache
from evalpin.git.repository import Repository

EVALS = "evals"


class Project:
    def __init__(self, root: Path, repository: Repository | None = None) -> None:
        self.root = root.resolve()
        self.repository = repository or Repository(self.root)
        inside = self.root.relative_to(self.repository.top.resolve()).as_posix()
        # The project's place in the repository: empty, or ending in a slash.
        self.prefix = "" if inside == "." else inside + "/"
        # Caches, raw outputs and private runs. Git neither tracks nor cleans what is in its own folder.
        self.local = self.repository.common_dir / "evalpin"

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.local / "cache")

    def inside(self, path: str) -> Path:
        """The place of a project-relative path on disk, which no `..` or link may lead out of."""
        place = self.root / path
        if not place.resolve().is_relative_to(self.root):
            raise EvalpinError(f"{path} leads out of the project", hint="use a path inside it, without links")
        return place

    def show(self, path: Path) -> str:
        """A path as messages and JSON give it: from the project root where it is inside."""
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()


def start_folder(folder: str | os.PathLike[str] | None) -> Path:
    start = Path(folder or ".").resolve()
    if not start.is_dir():
        raise EvalpinError(f"{folder} is not a folder", hint="give -C the folder that holds evals/")
    return start


def open_project(folder: str | os.PathLike[str] | None = None) -> Project:
    """The project at or above `folder`."""
    start = start_folder(folder)
    repository = Repository(start)
    for root in (start, *start.parents):
        if (root / EVALS).is_dir():
            return Project(root, repository)
        if root == repository.top.resolve():
            break
    raise EvalpinError(f"no evals/ folder in {start} or above it", hint="run `evalpin init`, or pass -C DIR")
