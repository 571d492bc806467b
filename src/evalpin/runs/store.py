"""Where records are kept, and finding one by what a user calls it."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, cast

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import check_size, decode
from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.pins.digests import digest
from evalpin.runs.record import Header, Record, parse_record, record_lines
from evalpin.runs.scores import is_complete
from evalpin.suite.layout import RUNS

MAX_RECORD_BYTES = 1 << 30


class Run(NamedTuple):
    path: Path
    record: Record


class Listed(NamedTuple):
    """A run without its cases."""

    path: Path
    header: Header
    complete: bool


class Listing(NamedTuple):
    # Oldest first.
    runs: list[Listed]
    damaged: list[EvalpinError]


def private_folder(project: Project) -> Path:
    """Holds the runs that evalpin makes for its own answers, which leave the user's files alone."""
    return project.local / "runs" / digest(project.prefix)[:12]


def save_run(project: Project, record: Record, private: bool = False) -> Run:
    folder = private_folder(project) if private else project.inside(RUNS)
    slug = re.sub(r"[^a-z0-9.]+", "-", record["name"].lower()).strip("-.")[:48] or "run"
    path = folder / f"{record['created'][:10]}-{slug}-{record['id']}.json"
    write_whole(path, record_lines(record))
    return Run(path, record)


def read_run(project: Project, path: Path) -> Run:
    shown = project.show(path)
    check_size(path.stat().st_size, shown, MAX_RECORD_BYTES)
    return Run(path, parse_record(decode(path.read_bytes(), shown), shown))


def list_runs(project: Project, private: bool = False) -> Listing:
    """The project's runs, whether or not git ignores them; with `private`, evalpin's own too."""
    folders = [project.root / RUNS, *([private_folder(project)] if private else [])]
    keys = {
        entry.path: f"run:{entry.path!a}:{(s := entry.stat()).st_size}:{s.st_mtime_ns}:{s.st_ctime_ns}:{s.st_ino}"
        for folder in folders
        if folder.is_dir()
        for entry in os.scandir(folder)
        if entry.name.endswith(".json") and entry.is_file()
    }

    def heading(path: str) -> tuple[Any, Any]:
        try:
            record = read_run(project, Path(path)).record
        except EvalpinError as error:
            return None, (error.message, error.hint)
        return {key: value for key, value in record.items() if key != "cases"}, is_complete(record)

    found = project.cache.memo_each(keys, lambda paths: map(heading, paths))
    runs = [
        Listed(Path(path), cast(Header, header), whole) for path, (header, whole) in found.items() if header
    ]
    return Listing(
        sorted(runs, key=lambda run: (run.header["created"], run.header["id"])),
        [EvalpinError(*fault) for _, (header, fault) in sorted(found.items()) if not header],
    )


def find_run(project: Project, name: str) -> Run | None:
    """The run at this path, or the newest with this name, id or file name; `latest` is the newest of all."""
    if name.endswith(".json"):
        for path in (Path(name), project.root / name, project.root / RUNS / name):
            if path.is_file():
                return read_run(project, path.resolve())
    listing = list_runs(project, private=True)
    own = private_folder(project)
    matches = [
        run
        for run in listing.runs
        if name in (run.header["id"], run.path.stem)
        or (name in ("latest", run.header["name"]) and run.path.parent != own)
    ]
    for error in listing.damaged:
        # An older run must not stand in for a damaged one that may be the run meant.
        file = error.message.partition(".json")[0].rpartition("/")[2]
        newer = not matches or file[:10] >= matches[-1].path.name[:10]
        if newer and (
            name in ("latest", file, file.rpartition("-")[2]) or file[11:].rpartition("-")[0] == name.lower()
        ):
            raise error
    return read_run(project, matches[-1].path) if matches else None


def open_run(project: Project, name: str) -> Run:
    if run := find_run(project, name):
        return run
    names = {run.header["name"] for run in list_runs(project).runs}
    raise EvalpinError(
        f"there is no run `{name}` in {RUNS}/", hint=suggest(name, names) if names else "run `evalpin run`"
    )
