"""The stored result of an online experiment, bound to the candidate's pins."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.json_text import parse_json
from evalpin.files.shapes import Count, Digest, check, check_format
from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.pins.digests import roll_up
from evalpin.pins.suite import Suite
from evalpin.runs.record import Pins

ONLINE = "evals/signoffs/online"
ONLINE_FORMAT = 1
Verdict = Literal["won", "lost", "undecided"]


class ArmFigures(TypedDict):
    # Of the file's text; the traffic itself is not stored.
    digest: Digest
    passed: Count
    judged: Count
    unjudged: Count
    # None where the rows name no user.
    users: Count | None


class Contrast(TypedDict):
    """Candidate minus control."""

    control: float
    candidate: float
    # How many rows, or users, each mean is of.
    sizes: list[Count]
    delta: float
    # None where the noise cannot be estimated.
    low: float | None
    high: float | None
    p_value: float | None


class Metric(Contrast):
    name: str
    lower_is_better: bool


class Offline(TypedDict):
    baseline: str
    candidate: str
    delta: float
    p_value: float


class OnlineResult(TypedDict):
    format: Literal[1]
    created: str
    verdict: Verdict
    reason: str
    pins: Pins
    control_pins: Pins
    offline: Offline
    control: ArmFigures
    candidate: ArmFigures
    judged: Contrast
    metric: Metric | None


def online_path(pins: Mapping[str, Any]) -> str:
    return f"{ONLINE}/{roll_up('online', {part: pins[part] for part in ('agent', 'suite')})[:16]}.json"


def online_result(suite: Suite, pins: Mapping[str, Any]) -> OnlineResult | None:
    """What `ab` found for the candidate with these `agent` and `suite` pins. Only `won` clears a release."""
    path = online_path(pins)
    if not suite.snapshot.has(path):
        return None
    try:
        data = parse_json(suite.snapshot.text(path), path)
    except EvalpinError as error:
        raise EvalpinError(error.message, hint="delete the file, then run `evalpin ab` again") from None
    check_format(data, ONLINE_FORMAT, path)
    result = check(OnlineResult, data, lambda _: f"{path}:1")
    return (
        result
        if (result["pins"]["agent"], result["pins"]["suite"]) == (pins["agent"], pins["suite"])
        else None
    )


def save_online(project: Project, result: OnlineResult) -> Path:
    path = project.inside(online_path(result["pins"]))
    write_whole(path, json.dumps(result, indent=1, allow_nan=False) + "\n")
    return path
