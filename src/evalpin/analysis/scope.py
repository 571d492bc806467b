"""What two runs both measured."""

from typing import NamedTuple

from evalpin.errors import Undecided
from evalpin.pins.drift import listed
from evalpin.runs.record import ERROR, FAIL, PASS, SKIP, CaseResult, Header, Record
from evalpin.runs.scores import Graded, graded, is_whole


class Scope(NamedTuple):
    """Each side's scored trials. A case on one side only was added to or removed from the suite."""

    before: dict[str, Graded]
    after: dict[str, Graded]
    # The numbers of those trials in their runs.
    trials_before: dict[str, list[int]]
    trials_after: dict[str, list[int]]
    # By case, the graders that one of the runs did not ask.
    omitted: dict[str, set[str]]
    complete: bool
    notes: list[str]


def selection_key(header: Header) -> object:
    """Equal for runs that set out to measure the same part of a suite."""
    selection = header["selection"]
    return selection["partial"] and (
        tuple(selection["pick"]),
        tuple(selection.get("shard", ())),
        selection.get("stage"),
    )


def _skipped(case: CaseResult) -> bool:
    return not case["outcomes"].strip(SKIP)


def shared_scope(a: Record, b: Record) -> Scope:
    old, new = a["cases"], b["cases"]
    omitted = {
        name: left_out
        for name in old.keys() | new.keys()
        if (
            left_out := {
                grader for cases in (old, new) if name in cases for grader in cases[name].get("omitted", [])
            }
        )
    }
    sides: list[dict[str, Graded]] = [{}, {}]
    numbers: list[dict[str, list[int]]] = [{}, {}]
    complete = True
    for cases, side, trials in zip((old, new), sides, numbers, strict=True):
        for name, case in cases.items():
            result = graded(case)
            if name in omitted:
                result = result.only(result.graders.keys() - omitted[name])
                if not result.graders:
                    continue
            complete &= is_whole(result.outcomes)
            if scored := [
                trial for trial, outcome in enumerate(result.outcomes) if outcome in (PASS, FAIL, ERROR)
            ]:
                side[name], trials[name] = result.at(scored), scored

    # Only the suite's own change makes a case added or removed; a narrower run or an outage does not.
    suite_decides = selection_key(a) == selection_key(b) and a["pins"]["cases"] != b["pins"]["cases"]
    unpaired = []
    for name in sorted(sides[0].keys() ^ sides[1].keys()):
        side, here, there = (sides[0], old, new) if name in sides[0] else (sides[1], new, old)
        gone = name not in there or (
            _skipped(there[name]) and there[name]["digests"][1] != here[name]["digests"][1]
        )
        if not (suite_decides and gone):
            unpaired.append(name)
            del side[name]
    if not sides[0] or not sides[1]:
        raise Undecided(
            f"runs `{a['name']}` and `{b['name']}` have no scored case in common",
            hint="run both on the same cases",
        )
    notes = []
    if unpaired:
        both = len(sides[0].keys() & sides[1].keys())
        notes.append(
            f"Compared on the {both:,} cases that both runs measured; left out: {listed(unpaired, 5)}."
        )
    if omitted:
        names = sorted({grader.partition(":")[2] for graders in omitted.values() for grader in graders})
        notes.append(
            f"Compared on the graders that both runs asked; left out on some cases: {listed(names)}."
        )
    if not complete:
        notes.append(
            "A run is incomplete: its missing and ungraded trials are left out, so the figures may be off."
        )
    return Scope(sides[0], sides[1], numbers[0], numbers[1], omitted, complete, notes)
