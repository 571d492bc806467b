"""How far each judge can be trusted. The hook comes here, so all that parses is behind the cache."""

import time
from typing import TYPE_CHECKING, NotRequired, TypedDict

from evalpin.calibration.labels import bars, label_paths, labels_path
from evalpin.files.shapes import Digest
from evalpin.git.stored import Commit, Index
from evalpin.pins.digests import digest, roll_up
from evalpin.pins.drift import Problem
from evalpin.pins.suite import Suite
from evalpin.suite.layout import JUDGES, JudgeFiles

if TYPE_CHECKING:
    from evalpin.runs.record import Header, Standing


class Subject(TypedDict):
    """The judge that was measured."""

    pin: Digest
    parts: dict[str, Digest]
    rubrics: dict[str, Digest]


class Assessment(TypedDict):
    """What the files show, whatever the date."""

    standing: "Standing"
    # These describe the problem, where there is one.
    kind: NotRequired[str]
    message: NotRequired[str]
    hint: NotRequired[str]
    # The reason and last day of a waiver for this very judge.
    waiver: NotRequired[tuple[str, str]]


def evidence_path(judge_name: str) -> str:
    return f"{JUDGES}/{judge_name}/calibration.lock"


def needing_calibration(suite: Suite) -> dict[str, JudgeFiles]:
    return {
        name: judge for name, judge in suite.layout.judges.items() if not judge.settings.get("deterministic")
    }


def can_be_asked(judge: JudgeFiles) -> bool:
    return bool(judge.settings.keys() & {"model", "call", "command"})


def subject_of(suite: Suite, judge: JudgeFiles) -> Subject:
    pin, rubrics = suite.summary["judges"][judge.name], suite.summary["rubrics"]
    return {
        "pin": pin["pin"],
        "parts": dict(sorted(pin["parts"].items())),
        "rubrics": {name: rubrics[name] for name in sorted(judge.settings.get("rubrics", []))},
    }


def identity(subject: Subject) -> str:
    return roll_up("subject", {"judge": subject["pin"], "rubrics": roll_up("rubrics", subject["rubrics"])})


def day(ahead: int = 0) -> str:
    """In UTC, so that a laptop and CI agree on when a waiver ends."""
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() + ahead * 86400))


def assessments(suite: Suite) -> dict[str, Assessment]:
    judges, snapshot = needing_calibration(suite), suite.snapshot

    def key(judge: JudgeFiles) -> str:
        files = snapshot.fingerprint(
            [*label_paths(snapshot, judge.name), *snapshot.paths(evidence_path(judge.name))]
        )
        facts = (judge.name, judge.prompt, identity(subject_of(suite, judge)), bars(judge.settings), files)
        return f"calibration:{digest(repr(facts))}"

    def compute(names: list[str]) -> list[Assessment]:
        from evalpin.calibration.assessment import assess

        return [assess(suite, judges[name]) for name in names]

    return suite.project.cache.memo_each({name: key(judge) for name, judge in judges.items()}, compute)


def _standing(found: Assessment) -> "Standing":
    standing = found["standing"].copy()
    if "waiver" in found and standing["state"] != "calibrated" and day() <= found["waiver"][1]:
        standing["state"] = "waived"
        standing["reason"], standing["until"] = found["waiver"]
    return standing


def standings(suite: Suite) -> "dict[str, Standing]":
    """For each judge that needs calibration.

    The state is `calibrated`, `uncalibrated` (adopted), `waived`, `stale`, `missing` or `failing`.
    """
    return {name: _standing(found) for name, found in assessments(suite).items()}


def calibration_problems(suite: Suite) -> list[Problem]:
    problems = []
    for name, found in assessments(suite).items():
        if "message" in found and _standing(found)["state"] != "waived":
            expired = f"; its waiver expired after {found['waiver'][1]}" if "waiver" in found else ""
            hint = found.get("hint") or _next_step(suite, suite.layout.judges[name], found)
            problems.append(Problem(found["kind"], found["message"] + expired, hint))
    return problems


def calibrate_command(judge: JudgeFiles) -> str:
    from shlex import quote

    return f"evalpin calibrate {quote(judge.name)}" + ("" if can_be_asked(judge) else " --verdicts FILE")


def _next_step(suite: Suite, judge: JudgeFiles, found: Assessment) -> str:
    hint = f"run `{calibrate_command(judge)} && evalpin lock`"
    if not label_paths(suite.snapshot, judge.name):
        hint = f"put labelled examples in {labels_path(judge.name)} and {hint}"
    elif found["standing"]["state"] == "failing":
        hint = f"improve the judge or its labels and {hint}"
    if isinstance(suite.snapshot, Index | Commit):
        hint += f", then `git add {suite.project.prefix}evals`"
    return hint


def stamp_calibration(suite: Suite, header: "Header") -> None:
    """Note each judge's standing in a new run's header."""
    for name, standing in standings(suite).items():
        if name in header["judges"]:
            header["judges"][name]["calibration"] = standing
