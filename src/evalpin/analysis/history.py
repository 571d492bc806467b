"""Runs over time, and what changed between them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.runs.scores import tallies
from evalpin.runs.store import Listed, list_runs, read_run
from evalpin.stats.rates import Tally

PARTS = ("agent", "cases", "judges", "rubrics")


class Move(NamedTuple):
    """From one run to the next on the same questions and graders."""

    delta: float
    p_value: float
    # None where the test could not have reached 5%.
    real: bool | None


class Entry(NamedTuple):
    run: Listed
    # Why the run is no part of the trend.
    marks: list[str]
    # The trend's last run before it, and the pins that differ from that one's.
    previous: Listed | None
    changed: list[str]
    move: Move | None

    @property
    def new_yardstick(self) -> bool:
        """Whether the trend starts anew here, since the scores before were given for something else."""
        return not self.marks and self.previous is not None and self.previous.yardstick != self.run.yardstick


class History(NamedTuple):
    # Oldest first.
    entries: list[Entry]
    total: int
    damaged: list[EvalpinError]


def marks_of(run: Listed) -> list[str]:
    header = run.header
    marks = {
        "partial": header["selection"]["partial"],
        "incomplete": not run.complete,
        "unlocked": not header["locked"],
    }
    return [mark for mark, holds in marks.items() if holds]


def run_history(project: Project, last: int | None = None) -> History:
    listing = list_runs(project)
    entries, previous = [], None
    for run in listing.runs:
        now: Mapping[str, Any] = run.header["pins"]
        then: Mapping[str, Any] = previous.header["pins"] if previous else now
        marks = marks_of(run)
        entries.append(Entry(run, marks, previous, [part for part in PARTS if now[part] != then[part]], None))
        previous = previous if marks else run
    entries = entries[-last:] if last else entries
    moves = _moves(project, entries)
    return History(
        [entry._replace(move=moves.get(entry.run.key)) for entry in entries],
        len(listing.runs),
        listing.damaged,
    )


def _moves(project: Project, entries: list[Entry]) -> dict[str, Move]:
    pairs = {
        entry.run.key: (entry.previous, entry.run)
        for entry in entries
        if entry.previous and not entry.marks and not entry.new_yardstick
    }

    def measure(names: list[str]) -> Iterator[tuple[float, float, bool | None]]:
        from evalpin.stats.paired import holm, mean_change, within_case_test

        last: Listed | None = None
        after: dict[str, Tally] = {}
        for old, new in map(pairs.__getitem__, names):
            before = after if old is last else tallies(read_run(project, old.path).record["cases"])
            last, after = new, tallies(read_run(project, new.path).record["cases"])
            paired = [(counts, after[name]) for name, counts in before.items()]
            test = within_case_test(paired)
            yield round(mean_change(paired) or 0.0, 12) + 0.0, test.p_value, holm([test])[0]

    keys = {name: f"move:{old.key}:{name}" for name, (old, _) in pairs.items()}
    return {name: Move(*move) for name, move in project.cache.memo_each(keys, measure).items()}
