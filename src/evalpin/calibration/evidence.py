"""`calibration.lock`: its format, and reading and writing it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict, cast

from evalpin.calibration.standing import Subject, evidence_path
from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.files.shapes import Count, Digest, Share, check, check_format, limits
from evalpin.files.text import conflicted, decode
from evalpin.files.toml_text import line_of, parse_toml
from evalpin.files.write import write_whole
from evalpin.git.snapshot import Snapshot
from evalpin.git.worktree import WorkTree
from evalpin.pins.digests import digest
from evalpin.pins.suite import Suite
from evalpin.stats.agreement import Confusion, kappa, tnr, tpr

EVIDENCE_FORMAT = 1
# In place of a verdict: the judge gave none, or it was not asked because its prompt holds the example.
NONE, LEAKED = "none", "leaked"
_HEADING = "# Written by `evalpin calibrate`, which also resolves a merge conflict here.\n"
_ADOPTED = "# UNCALIBRATED: this judge was adopted as it was, and has never been measured.\n"
_Line = Annotated[str, limits(pattern="^label:(pass|fail) judge:(pass|fail|none|leaked) [0-9a-f]{16}$")]


class Figures(TypedDict):
    """For a reviewer. Every decision is made from the verdicts."""

    tp: Count
    fn: Count
    fp: Count
    tn: Count
    no_verdict: Count
    tpr: NotRequired[Share]
    tnr: NotRequired[Share]
    kappa: NotRequired[float]


class Waiver(TypedDict):
    reason: str
    # The last day, in UTC.
    until: Annotated[str, limits(pattern=r"^\d{4}-\d\d-\d\d$")]
    # The identity of the judge with its rubrics.
    judge: Digest


class CalibrationLock(TypedDict):
    format: Literal[1]
    source: Literal["measured", "imported", "adopted", "none"]
    # A digest of all the other fields, which a hand edit or a line-by-line merge breaks.
    checksum: Digest
    labels: NotRequired[Digest]
    models: NotRequired[list[str]]
    waiver: NotRequired[Waiver]
    figures: NotRequired[Figures]
    judge: Subject
    verdicts: NotRequired[dict[str, _Line]]


class Entry(NamedTuple):
    """One example's line."""

    label: str
    verdict: str
    item: str

    @property
    def line(self) -> str:
        return f"label:{self.label} judge:{self.verdict} {self.item}"


def word(passed: bool | None) -> str:
    return NONE if passed is None else "pass" if passed else "fail"


def entries_of(lock: CalibrationLock) -> dict[str, Entry]:
    lines = lock.get("verdicts", {}).items()
    return {name: Entry(*(part.rpartition(":")[2] for part in line.split())) for name, line in lines}


def confusion_of(entries: Iterable[Entry]) -> Confusion:
    cells = Counter(entry[:2] for entry in entries)
    return Confusion(*(cells[label, verdict] for label in ("pass", "fail") for verdict in ("pass", "fail")))


def figures_of(entries: Mapping[str, Entry]) -> Figures:
    counts = confusion_of(entries.values())
    rates = {"tpr": tpr(counts), "tnr": tnr(counts), "kappa": kappa(counts)}
    return cast(
        Figures,
        counts._asdict()
        | {"no_verdict": sum(entry.verdict == NONE for entry in entries.values())}
        | {name: round(rate, 4) for name, rate in rates.items() if rate is not None},
    )


class Unsound(EvalpinError):
    """A lock that proves nothing, and that `calibrate` replaces."""

    kind = "calibration_damaged"


class Conflicted(Unsound):
    kind = "calibration_conflict"


def _checksum(lock: Mapping[str, Any]) -> str:
    return digest(canonical({key: value for key, value in lock.items() if key != "checksum"}))


def parse_evidence(content: bytes, path: str) -> CalibrationLock:
    try:
        text = decode(content, path)
        data = None if conflicted(text) else parse_toml(text, path)
    except EvalpinError as error:
        raise Unsound(error.message) from None
    if data is None:
        line = text.count("\n", 0, text.index("<<<<<<< ")) + 1
        raise Conflicted(f"{path}:{line}: the file holds merge conflict markers")
    check_format(data, EVIDENCE_FORMAT, path)
    try:
        lock = check(CalibrationLock, data, lambda trail: f"{path}:{line_of(text, trail)}")
    except EvalpinError as error:
        raise Unsound(error.message) from None
    if "verdicts" in lock and lock.get("figures") != figures_of(entries_of(lock)):
        raise Unsound(f"{path}:{line_of(text, ('figures',))}: the figures are not those of the verdicts")
    try:
        sound = lock["checksum"] == _checksum(lock)
    except ValueError:
        sound = False
    if not sound:
        raise Unsound(f"{path}:{line_of(text, ('checksum',))}: the file was edited or merged by hand")
    return lock


def read_evidence(snapshot: Snapshot, judge_name: str) -> CalibrationLock | None:
    path = evidence_path(judge_name)
    return parse_evidence(snapshot.read(path), path) if snapshot.has(path) else None


def salvage(suite: Suite, judge_name: str) -> list[CalibrationLock]:
    """The work tree's lock; for one that is unsound, the sound ones that it came from, ours first."""
    path = evidence_path(judge_name)
    try:
        return [lock] if (lock := read_evidence(suite.snapshot, judge_name)) else []
    except Unsound:
        pass
    # Git has merged the lines outside the markers, so only its own copies are sure to be whole sides.
    stored = (
        suite.project.repository.read(f"{side}:{suite.project.prefix}{path}")
        for side in (":2", ":3", "HEAD", "MERGE_HEAD", "HEAD^1", "HEAD^2")
    )
    found: list[CalibrationLock] = []
    for data in [*_sides(suite.project.inside(path).read_bytes()), *filter(None, stored)]:
        with suppress(Unsound):
            found.append(parse_evidence(data, path))
    return found


def _sides(data: bytes) -> list[bytes]:
    ours, theirs, into = [], [], "both"
    turns = {b"<<<<<<<": "ours", b"|||||||": "base", b"=======": "theirs", b">>>>>>>": "both"}
    for line in data.splitlines(keepends=True):
        if line[:7] in turns:
            into = turns[line[:7]]
            continue
        ours += [line] * (into in ("ours", "both"))
        theirs += [line] * (into in ("theirs", "both"))
    return [b"".join(ours), b"".join(theirs)]


def write_evidence(suite: Suite, judge_name: str, fields: Mapping[str, Any]) -> bool:
    """Write a lock with these fields, unless it is there already. Says whether it wrote."""
    import tomli_w

    lock = {"format": EVIDENCE_FORMAT, **fields}
    lock["checksum"] = _checksum(lock)
    ordered = {key: lock[key] for key in CalibrationLock.__annotations__ if key in lock}
    text = _HEADING + _ADOPTED * (lock["source"] == "adopted") + tomli_w.dumps(ordered)
    path = evidence_path(judge_name)
    file = suite.project.inside(path)
    changed = not file.exists() or file.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    if changed:
        write_whole(file, text)
    if not suite.snapshot.has(path) and not WorkTree(suite.project).has(path):
        raise EvalpinError(
            f"{path} was written, but git ignores it, so it counts for nothing",
            hint=f"run `git add --force {suite.project.prefix}{path}`",
        )
    return changed
