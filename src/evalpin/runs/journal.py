"""The runs that were started and have no complete record yet."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import check
from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.runs.record import Header


class Started(TypedDict):
    # The work tree and the project in it. All of a repository's share one journal.
    place: str
    header: Header
    private: bool
    timeout: float | None
    # For each case its trials and the judges to ask, where the header's selection does not tell.
    assignments: dict[str, list[Any]] | None


class Busy(EvalpinError):
    """Another process is working on this."""


def journal_folder(project: Project) -> Path:
    return project.local / "unfinished"


def place_of(project: Project) -> str:
    repository = project.repository
    linked = "" if repository.git_dir == repository.common_dir else repository.git_dir.name
    return f"{linked}:{project.prefix}"


def note_start(project: Project, started: Started) -> None:
    write_whole(journal_folder(project) / f"{started['header']['id']}.json", json.dumps(started))


def note_end(project: Project, run_id: str) -> None:
    (journal_folder(project) / f"{run_id}.json").unlink(missing_ok=True)


def unfinished(project: Project, everywhere: bool = False) -> list[Started]:
    """Oldest first. An entry that is damaged is not there."""
    found = []
    for path in journal_folder(project).glob("*.json"):
        with suppress(FileNotFoundError, ValueError, EvalpinError):
            found.append(check(Started, json.loads(path.read_bytes()), str))
    here = [started for started in found if everywhere or started["place"] == place_of(project)]
    return sorted(here, key=lambda started: started["header"]["created"])


@contextmanager
def claim(project: Project, name: str) -> Iterator[None]:
    """Be the only process to work on `name`. The system lets go when the process dies."""
    path = journal_folder(project) / f"{name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    # SQLite locks a file on every system, which nothing else in the standard library does. It stays empty.
    with suppress(FileNotFoundError):
        if path.stat().st_size:
            path.unlink()
    try:
        database = sqlite3.connect(path, timeout=0.2, isolation_level=None)
    except sqlite3.Error as error:
        raise EvalpinError(
            f"{path}: {error}", hint="check that the disk has room and can be written"
        ) from None
    with closing(database):
        try:
            database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error:
            raise Busy(f"run {name} is going on in another process", hint="wait for it, or stop it") from None
        try:
            yield
        finally:
            database.close()
            if not path.with_suffix(".json").exists():
                with suppress(OSError):
                    path.unlink()
