"""The run record: a stored format, made to be committed. It holds no outputs, reasons or error texts."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal, NotRequired, Required, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.json_text import parse_json
from evalpin.files.shapes import Count, Digest, Positive, check, check_format, limits
from evalpin.pins.agent import AgentParts

RECORD_FORMAT = 1
# A letter a trial. In a grader's letters, MISSING also stands where there was no answer to grade.
PASS, FAIL, ERROR, UNGRADED, SKIP, MISSING = "PFEUS-"
OUTCOME_NAMES = {
    PASS: "pass",
    FAIL: "fail",
    ERROR: "error",
    UNGRADED: "ungraded",
    SKIP: "skip",
    MISSING: "missing",
}
# A grader's name starts with its kind.
CHECK, JUDGE, IMPORTED = "check:", "judge:", "imported:"
# Starts the note on a threshold that was given outside the pinned settings.
THRESHOLD_NOTE = "Scores were passed by a threshold that no pin covers: "
Letters = Annotated[str, limits(pattern="^[PFEUS-]+$")]
CommitId = Annotated[str, limits(pattern="^[0-9a-f]{40,64}$")]


class Pins(TypedDict):
    suite: Digest
    cases: Digest
    judges: Digest
    rubrics: Digest
    agent: Digest


class Labels(TypedDict):
    agent: str
    suite: str
    judges: dict[str, str]


class AgentStamp(TypedDict):
    kind: Literal["call", "command", "url"] | None
    # False for a service of which evalpin can tell neither the code nor the version.
    verified: bool
    parts: AgentParts


class Standing(TypedDict, total=False):
    """How far a judge could be trusted when the run was made."""

    state: Required[str]
    tp: Count
    fn: Count
    fp: Count
    tn: Count
    imported: bool
    reason: str
    until: str


class JudgeStamp(TypedDict):
    pin: Digest
    rubrics: list[str]
    deterministic: bool
    critical: bool
    calibration: NotRequired[Standing]


class Selection(TypedDict):
    # The groups, files, tags or ids asked for; empty for all.
    pick: list[str]
    # Whether any case or grader of the suite was left out.
    partial: bool
    shard: NotRequired[Annotated[list[Positive], limits(min_length=2, max_length=2)]]
    stage: NotRequired[str]


class Usage(TypedDict, total=False):
    calls: Count
    seconds: float
    cost: float
    input_tokens: Count
    output_tokens: Count
    models: list[str]


class CaseResult(TypedDict, total=False):
    outcomes: Required[Letters]
    graders: Required[dict[str, Letters]]
    # Graders that apply to the case and were not asked.
    omitted: list[str]
    critical: bool
    group: str
    tags: list[str]
    known_failure: dict[str, str]
    about: str
    file: Required[str]
    # Of input, grading and notes.
    digests: Required[Annotated[list[str], limits(min_length=3, max_length=3)]]


class Header(TypedDict):
    format: Literal[1]
    id: Annotated[str, limits(pattern="^[0-9a-f]{8,32}$")]
    name: str
    created: Annotated[str, limits(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$")]
    evalpin: str
    # `run`, `regrade`, `merge`, or the tool whose results were recorded.
    source: str
    # The runs whose outputs this one reuses.
    reused: list[str]
    # In a run that was resumed: how many answers were given before that.
    resumed: NotRequired[Count]
    commit: CommitId | None
    # The private commit that holds the files, where they differed from `commit`.
    uncommitted: CommitId | None
    locked: bool
    pins: Pins
    labels: Labels
    agent: AgentStamp
    judges: dict[str, JudgeStamp]
    rubrics: dict[str, Digest]
    selection: Selection
    trials: Positive
    # The lines of gates.yml, or None without one.
    gates: list[str] | None
    # For `agent` and each judge.
    usage: dict[str, Usage]
    notes: list[str]


class Record(Header):
    cases: dict[str, CaseResult]


def parse_record(text: str, path: str) -> Record:
    try:
        data = parse_json(text, path)
    except EvalpinError as error:
        raise _damaged(error.message, path) from None
    check_format(data, RECORD_FORMAT, path)
    try:
        for part in _in_parts(data):
            check(Record, part, lambda trail: f"{path}:{_line_of(text, trail)}")
    except EvalpinError as error:
        raise _damaged(error.message, path) from None
    record: Record = data
    for name, case in record["cases"].items():
        if any(len(letters) != len(case["outcomes"]) for letters in case["graders"].values()):
            raise _damaged(
                f"{path}:{_line_of(text, ('cases', name))}: case `{name}` has unequal trial counts", path
            )
    return record


def _in_parts(data: Any) -> Iterator[Any]:
    """Checking makes a copy, which for all of 100,000 cases would take 60 MB."""
    if not isinstance(data, dict) or not isinstance(data.get("cases"), dict) or not data["cases"]:
        yield data
        return
    cases = iter(data["cases"].items())
    while some := dict(islice(cases, 2000)):
        yield data | {"cases": some}


def _damaged(message: str, path: str) -> EvalpinError:
    return EvalpinError(
        message, hint=f"the record is damaged: restore it with `git checkout -- {path}`, or delete it"
    )


def _line_of(text: str, trail: tuple[str | int, ...]) -> int:
    at = 0
    for depth, step in enumerate(trail[:2], 1):
        at = max(at, text.find(f"\n{' ' * depth}{_dump(step)}:", at) + 1)
    return text.count("\n", 0, at) + 1


_dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


def record_lines(record: Record) -> Iterator[bytes]:
    """A line a field, a pin and a case, in a fixed order, so that two records diff by what differs."""
    yield b"{\n"
    for key in filter(record.__contains__, Record.__annotations__):
        value = dict(record)[key]
        end = "" if key == "cases" else ","
        if isinstance(value, dict) and value and key in ("pins", "judges", "rubrics", "usage", "cases"):
            yield f' "{key}": {{\n'.encode()
            for left, name in zip(range(len(value), 0, -1), sorted(value), strict=True):
                yield f"  {_dump(name)}: {_dump(value[name])}{',' if left > 1 else ''}\n".encode()
            yield f" }}{end}\n".encode()
        else:
            yield f' "{key}": {_dump(value)}{end}\n'.encode()
    yield b"}\n"
