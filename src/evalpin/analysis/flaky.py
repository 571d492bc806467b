"""Cases whose outcome changed while nothing that decides it did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

from evalpin.git.project import Project
from evalpin.pins.digests import digest
from evalpin.runs.record import CaseResult, Header, Record
from evalpin.runs.scores import is_whole, passes, tally
from evalpin.runs.store import Listed, list_runs, loose_thresholds, read_run

RECENT_RUNS = 50


class Flaky(NamedTuple):
    id: str
    # The runs that measured the case with this input and grading.
    runs: int
    # Of those, the runs in which some trials passed and some did not.
    mixed: int
    # The sets of runs with equal pins in which it both passed and failed.
    flipped: int


class _Extract(NamedTuple):
    """A record as a byte a case, in the order of `roster`."""

    header: Header
    roster: list[str]
    passing: bytes
    failing: bytes
    mixed: bytes


def _version(name: str, case: CaseResult) -> str:
    return "\0".join([name, *case["digests"][:2], ",".join(case.get("omitted", ()))])


def _case_of(version: str) -> str:
    """A version without the graders that were left out."""
    return version.rpartition("\0")[0]


def _roster(record: Record) -> list[str]:
    return [_version(name, case) for name, case in record["cases"].items()]


def _masks(record: Record) -> tuple[bytes, bytes, bytes]:
    outcomes = [case["outcomes"] for case in record["cases"].values()]
    kinds = {}
    for letters in set(outcomes):
        passed, trials = counts = tally(letters)
        # An outage can turn a majority.
        decided = trials > 0 and is_whole(letters)
        kinds[letters] = (decided and passes(counts), decided and not passes(counts), 0 < passed < trials)
    passing, failing, mixed = (bytes(kinds[letters][at] for letters in outcomes) for at in range(3))
    return passing, failing, mixed


def _extracts(project: Project, runs: Sequence[Listed]) -> list[_Extract]:
    by_path = {str(run.path): run for run in runs}
    rosters: dict[str, list[str]] = {}

    def extract(path: str) -> tuple[str, tuple[bytes, bytes, bytes]]:
        record = read_run(project, by_path[path].path).record
        roster = _roster(record)
        rosters[name := digest(ascii(roster))] = roster
        return name, _masks(record)

    keys = {path: f"flaky:{run.key}" for path, run in by_path.items()}
    found = project.cache.memo_each(keys, lambda paths: map(extract, paths))
    # Most runs share their cases, so each list of cases is cached once.
    holder = {name: by_path[path] for path, (name, _) in found.items()}
    known = project.cache.memo_each(
        {name: f"flaky-roster:{name}" for name in holder},
        lambda names: (rosters.get(n) or _roster(read_run(project, holder[n].path).record) for n in names),
    )
    return [_Extract(by_path[path].header, known[name], *masks) for path, (name, masks) in found.items()]


def _flaky(extracts: Sequence[_Extract], wanted: Iterable[str]) -> dict[str, Flaky]:
    mixed: Counter[str] = Counter()
    flipped: Counter[str] = Counter()
    measured: Counter[str] = Counter()
    alike: dict[tuple[str, ...], list[_Extract]] = {}
    for each in extracts:
        mixed.update(compress(each.roster, each.mixed))
        # Equal files say nothing about a service of unknown version.
        if each.header["agent"]["verified"]:
            pins = each.header["pins"]
            key = (pins["agent"], pins["judges"], pins["rubrics"], *loose_thresholds(each.header))
            alike.setdefault(key, []).append(each)
    for group in alike.values():
        if len(group) > 1:
            failed = set().union(*(compress(each.roster, each.failing) for each in group))
            passed = (failed.intersection(compress(each.roster, each.passing)) for each in group)
            flipped.update(set().union(*passed))
    rosters = {id(each.roster): each.roster for each in extracts}
    for roster, times in Counter(id(each.roster) for each in extracts).items():
        measured.update(dict.fromkeys(rosters[roster], times))

    totals: list[Counter[str]] = [Counter(), Counter(), Counter()]
    for total, counts in zip(totals, (measured, mixed, flipped), strict=True):
        for version, times in counts.items():
            total[_case_of(version)] += times
    found = (
        Flaky(case.rsplit("\0", 2)[0], *(total[case] for total in totals)) for case in map(_case_of, wanted)
    )
    return {each.id: each for each in found if each.mixed or each.flipped}


def find_flaky(project: Project, runs: Sequence[Listed] | None = None) -> dict[str, Flaky]:
    """The flaky cases of these runs (default: all, oldest first), each as its newest run has it."""
    extracts = _extracts(project, list_runs(project, private=True).runs if runs is None else runs)
    rosters = {id(each.roster): each.roster for each in reversed(extracts)}
    newest = {version.rsplit("\0", 3)[0]: version for each in reversed(rosters.values()) for version in each}
    return _flaky(extracts, newest.values())


def flaky_before(project: Project, a: Record, b: Record) -> dict[str, Flaky]:
    """The cases of run B that were flaky in the runs that led up to it.

    Mixed trials under a new agent are left out: the change may be what made the case unsteady.
    """
    agents, until = (a["pins"]["agent"], b["pins"]["agent"]), max(a["created"], b["created"])
    others = [
        run
        for run in list_runs(project, private=True).runs
        if run.header["id"] not in (a["id"], b["id"])
        and (run.header["created"] <= until or run.header["pins"]["agent"] in agents)
    ]
    extracts = _extracts(project, others[-RECENT_RUNS:])
    extracts += [_Extract(run, _roster(run), *_masks(run)) for run in {a["id"]: a, b["id"]: b}.values()]

    def is_new(header: Header) -> bool:
        if agents[0] != agents[1]:
            return header["pins"]["agent"] == agents[1]
        return not b["agent"]["verified"] and header["created"] >= b["created"]

    return _flaky(
        [each._replace(mixed=b"") if is_new(each.header) else each for each in extracts], _roster(b)
    )
