"""Where records are kept, and finding one by what a user calls it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import check_size, decode
from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.pins.digests import digest
from evalpin.runs.record import (
    FAIL,
    IMPORTED,
    PASS,
    SKIP,
    THRESHOLD_NOTE,
    Header,
    Record,
    parse_record,
    record_lines,
)
from evalpin.runs.scores import is_complete, tallies
from evalpin.stats.rates import mean_rate, score_interval
from evalpin.suite.layout import RUNS

MAX_RECORD_BYTES = 1 << 30


class Run(NamedTuple):
    path: Path
    record: Record


class Score(NamedTuple):
    rate: float
    low: float
    high: float
    cases: int


class Listed(NamedTuple):
    """A run without its cases."""

    path: Path
    header: Header
    complete: bool
    score: Score | None = None
    # Equal for runs that put the same questions to the same graders. Tags and other notes do not count.
    yardstick: str = ""
    # Names this version of the file in the cache.
    key: str = ""


# By case: its letters, and the starts of its input and grading digests.
Outcomes = dict[str, tuple[str, str]]


class Listing(NamedTuple):
    # Oldest first.
    runs: list[Listed]
    damaged: list[EvalpinError]


def private_folder(project: Project) -> Path:
    """Holds the runs that evalpin makes for its own answers, which leave the user's files alone."""
    return project.local / "runs" / digest(project.prefix)[:12]


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", name.lower()).strip("-.")[:48] or "run"


def save_run(project: Project, record: Record, private: bool = False) -> Run:
    folder = private_folder(project) if private else project.inside(RUNS)
    path = folder / f"{record['created'][:10]}-{_slug(record['name'])}-{record['id']}.json"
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
        header = {key: value for key, value in record.items() if key != "cases"}
        return header, (is_complete(record), _score(record), _yardstick(record))

    found = project.cache.memo_each(keys, lambda paths: map(heading, paths))
    runs = [
        Listed(Path(path), cast(Header, header), rest[0], rest[1] and Score(*rest[1]), rest[2], keys[path])
        for path, (header, rest) in found.items()
        if header
    ]
    return Listing(
        sorted(runs, key=lambda run: (run.header["created"], run.header["id"])),
        [EvalpinError(*fault) for _, (header, fault) in sorted(found.items()) if not header],
    )


def _score(record: Record) -> tuple[float, float, float, int] | None:
    scored = list(tallies(record["cases"]).values())
    return (mean_rate(scored), *score_interval(scored), len(scored)) if scored else None


def loose_thresholds(run: Header) -> list[str]:
    """The pass marks that `record` was given outside the pins."""
    return [note for note in run["notes"] if note.startswith(THRESHOLD_NOTE)]


def _yardstick(record: Record) -> str:
    cases = sorted(
        f"{name}\0{case['digests'][0]}{case['digests'][1]}{case.get('omitted', '')}"
        for name, case in record["cases"].items()
        if case["outcomes"].strip(SKIP)
    )
    # Another tool names no grader for a case that crashed, so the name that stands there tells nothing.
    graders = {
        grader
        for case in record["cases"].values()
        for grader, letters in case["graders"].items()
        if not grader.startswith(IMPORTED) or PASS in letters or FAIL in letters
    }
    pins = record["pins"]
    return digest(
        "\n".join([pins["judges"], pins["rubrics"], *loose_thresholds(record), *sorted(graders), *cases])
    )[:32]


def outcomes_of(project: Project, runs: Sequence[Listed]) -> list[Outcomes]:
    """What each run says of its cases, without parsing a record twice."""
    keys = {str(run.path): f"outcomes:{run.key}" for run in runs}
    found = project.cache.memo_each(
        keys, lambda paths: (_outcomes(read_run(project, Path(path)).record) for path in paths)
    )
    return [found[str(run.path)] for run in runs]


def _outcomes(record: Record) -> Outcomes:
    return {
        name: (case["outcomes"], case["digests"][0][:12] + case["digests"][1][:12])
        for name, case in record["cases"].items()
    }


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
        if (
            newer
            and (
                name in ("latest", file, file.rpartition("-")[2])
                # A slug stands for many names, revisions among them.
                or file[11:].rpartition("-")[0] == (_slug(name) if matches else name.lower())
            )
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
