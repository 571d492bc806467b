"""Runs and suite versions over time."""

from collections.abc import Iterable
from math import ceil, floor
from typing import TYPE_CHECKING, Any

from evalpin.analysis.history import Entry, History, Move
from evalpin.errors import EvalpinError
from evalpin.git.commits import CommitInfo
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Style, Table, Text
from evalpin.report.words import percent, points, standing_caution
from evalpin.runs.store import Listed, loose_thresholds

if TYPE_CHECKING:
    from evalpin.analysis.flaky import Flaky
    from evalpin.analysis.history_suite import Version, Versions

_NAME = 16
_STYLES: tuple[Style, ...] = ("dim", "dim", "", "", "dim")


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def commit_json(commit: CommitInfo | None) -> dict[str, Any]:
    if commit is None:
        return dict.fromkeys(("commit", "author", "date", "subject"))
    date = commit.time.strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"commit": commit.sha, "author": commit.author, "date": date, "subject": commit.subject}


def commit_line(commit: CommitInfo | None) -> list[str | Span]:
    if commit is None:
        return [Span("not committed yet", "warn")]
    return [
        Span(f"{commit.sha[:7]} {commit.time:%Y-%m-%d} ", "dim"),
        Span(f"{commit.author}: {commit.subject}"),
    ]


def listed_json(run: Listed) -> dict[str, Any]:
    header: dict[str, Any] = dict(run.header)
    return {"path": run.path.as_posix()} | {
        key: header[key] for key in ("id", "name", "created", "commit", "pins", "labels")
    }


def damage(errors: Iterable[EvalpinError]) -> Document:
    return [Paragraph(Span(f"Left out, as it is damaged: {error.message}"), "warn") for error in errors]


def log_json(history: History) -> dict[str, Any]:
    def run(entry: Entry) -> dict[str, Any]:
        score = entry.run.score
        return (
            listed_json(entry.run)
            | dict(zip(("score", "low", "high", "cases"), score or [None, None, None, 0], strict=True))
            | {"marks": entry.marks, "previous": entry.previous and entry.previous.header["id"]}
            | {"changed": entry.changed, "comparable": entry.move is not None}
            | (entry.move._asdict() if entry.move else dict.fromkeys(Move._fields))
        )

    return {
        "runs": list(map(run, history.entries)),
        "total": history.total,
        "damaged": [error.message for error in history.damaged],
    }


def move_words(move: Move) -> Span:
    if not move.delta:
        return Span("no net change", "dim")
    if move.real:
        return Span(f"{points(move.delta)} real", "good" if move.delta > 0 else "bad")
    return Span(f"{points(move.delta)} {'too few to tell' if move.real is None else 'within noise'}")


def suite_step(entry: Entry) -> str:
    """What ended the trend before this run."""
    assert entry.previous
    old, new = (run.header["labels"]["suite"] for run in (entry.previous, entry.run))
    parts = ", ".join(part for part in entry.changed if part != "agent")
    if not parts and loose_thresholds(entry.previous.header) != loose_thresholds(entry.run.header):
        return "another threshold"
    if not parts:
        return "other cases or graders were scored"
    if old == new:
        old, new = (f"{old}@{run.header['pins']['suite'][:8]}" for run in (entry.previous, entry.run))
    return f"suite {old} → {new} ({parts})"


def _other_model(entry: Entry) -> bool:
    """Whether another model answered for an agent or a judge whose pin is the same."""
    old, new = (
        {name: used["models"] for name, used in run.header["usage"].items() if used.get("models")}
        for run in (entry.previous or entry.run, entry.run)
    )
    return any(old[name] != new[name] for name in (old.keys() & new.keys()).difference(entry.changed))


def entry_words(entry: Entry) -> list[str | Span]:
    """A run against the trend's last one."""
    header, words = entry.run.header, []
    if entry.marks:
        return [Span(", ".join(entry.marks).upper(), "warn")]
    if entry.move:
        words.append(move_words(entry.move))
        if "cases" in entry.changed:
            words.append(Span("cases' notes changed"))
        elif not entry.changed and header["agent"]["verified"]:
            words.append(Span("same pins", "dim"))
        if _other_model(entry):
            words.append(Span("MODEL changed", "warn"))
    if "agent" in entry.changed and entry.previous:
        label = header["labels"]["agent"]
        words.append(Span("new agent" + f" {label}" * (label != entry.previous.header["labels"]["agent"])))
    if not header["agent"]["verified"]:
        words.append(Span("agent unverified", "warn"))
    if header["source"] == "regrade":
        words.append(Span("outputs reused", "dim"))
    return [piece for word in words for piece in ("; ", word)][1:]


def _cells(entry: Entry) -> list[str]:
    header, score = entry.run.header, entry.run.score
    rate = "none" if score is None else f"({percent(score.rate)})" if entry.marks else percent(score.rate)
    interval = f"{floor(100 * score.low)}-{ceil(100 * score.high)}%" if score else ""
    return [header["created"][:10], header["id"][:8], shortened(header["name"], _NAME), rate, interval]


def _stretch_title(entry: Entry) -> Text:
    cases = count(entry.run.score.cases if entry.run.score else 0, "case")
    if entry.new_yardstick:
        step = suite_step(entry)
        return [
            Span(f"{step[0].upper()}{step[1:]}, {cases}"),
            Span(": not comparable with the above", "warn"),
        ]
    return Span(f"Suite {entry.run.header['labels']['suite']}, {cases}")


def log_document(history: History) -> Document:
    entries = history.entries
    if not entries:
        return [Paragraph("There are no runs yet. Run `evalpin run`."), *damage(history.damaged)]
    # A table for each stretch of comparable scores, with columns that line up across them.
    names, align = ("date", "id", "run", "score", "interval", "change"), "lllrrl"
    cells = list(map(_cells, entries))
    widths = [max(map(len, column)) for column in zip(names[:-1], *cells, strict=True)]
    first = next((entry for entry in entries if not entry.marks), None)
    opens_anew = first is None or first.new_yardstick
    document: Document = [] if first is None or opens_anew else [Heading(_stretch_title(first))]
    rows: list[list[Text]] = []
    for entry, row in zip(entries, cells, strict=True):
        if entry.new_yardstick:
            document.append(Heading(_stretch_title(entry)))
        if entry.new_yardstick or entry is entries[0]:
            rows = []
            document.append(Table(names, rows, align, headed=entry is entries[0]))
        padded = (
            text.ljust(width) if side == "l" else text.rjust(width)
            for text, width, side in zip(row, widths, align, strict=False)
        )
        rows.append([*map(Span, padded, _STYLES), entry_words(entry)])
    notes = []
    if len(entries) < history.total:
        notes.append(f"The last {len(entries):,} of {count(history.total, 'run')}; `--all` lists them.")
    if any(entry.marks for entry in entries):
        notes.append("A score in brackets is no part of the trend.")
    if steps := [(entry.previous, entry.run) for entry in entries if entry.new_yardstick and entry.previous]:
        a, b = (run.header["id"] for run in steps[-1])
        notes.append(f"To see across the last change of suite, run `evalpin attribute {a} {b}`.")
    document += [Paragraph(" ".join(notes), "dim")] * bool(notes)
    for name, judge in entries[-1].run.header["judges"].items():
        if "calibration" in judge and (caution := standing_caution(name, judge["calibration"])):
            document.append(Paragraph(f"In the last run: {caution}", "warn"))
    return document + damage(history.damaged)


def versions_json(found: "Versions") -> dict[str, Any]:
    def version(each: "Version") -> dict[str, Any]:
        parts = {part.replace(" ", "_"): ids._asdict() for part, ids in each.parts.items()}
        figures = {"version": each.number, "pin": each.pin, "cases": each.cases, "since": each.since}
        return figures | commit_json(each.commit) | {"changes": parts}

    return {"versions": list(map(version, found.versions)), "total": found.total, "shallow": found.hidden}


def versions_document(found: "Versions", everything: bool) -> Document:
    if not found.versions:
        return [Paragraph("The suite has never been locked. Run `evalpin lock`.")]
    pins: dict[int, set[str]] = {}
    for version in found.versions:
        pins.setdefault(version.number, set()).add(version.pin)
    document: Document = []
    for version in found.versions:
        name = f"v{version.number}" + f"@{version.pin[:8]}" * (len(pins[version.number]) > 1)
        items: list[Text] = [
            Span(f"{part}: {ids.words(version.cases + len(ids.removed) if everything else 6)}")
            for part, ids in version.parts.items()
        ]
        if version.since is None:
            items = ["the oldest version in this clone" if found.hidden else "the first version"]
        elif version.since != version.number - 1:
            items.insert(0, Span(f"against v{version.since}:", "dim"))
        heading = Heading([f"{name}, {count(version.cases, 'case')}"])
        document += [heading, Bullets([commit_line(version.commit), *items])]
    if len(found.versions) < found.total:
        text = f"The last {len(found.versions):,} of {found.total:,} versions; `--all` lists them."
        document.append(Paragraph(text, "dim"))
    if found.hidden:
        document.append(Paragraph("This clone is shallow: run `git fetch --unshallow` for the rest.", "warn"))
    return document


def flaky_json(cases: "list[Flaky]", runs: int, damaged: list[EvalpinError]) -> dict[str, Any]:
    return {
        "flaky": [case._asdict() for case in cases],
        "runs": runs,
        "damaged": [e.message for e in damaged],
    }


def flaky_document(
    cases: "list[Flaky]", runs: int, damaged: list[EvalpinError], most: int | None
) -> Document:
    if not cases:
        text = f"No case changed its outcome with equal pins in {count(runs, 'run')}."
        return [
            Paragraph(text + " Only repeated runs or trials can show one." * (runs < 2)),
            *damage(damaged),
        ]
    rows: list[list[Text]] = [
        [
            Span(case.id),
            f"{case.mixed:,}/{case.runs:,}",
            f"under {count(case.flipped, 'set')} of equal pins" if case.flipped else Span("never", "dim"),
        ]
        for case in cases[:most]
    ]
    document: Document = [
        Paragraph(
            f"{count(len(cases), 'case')} changed outcome with equal pins in {count(runs, 'run')}.", "bold"
        ),
        Table(("case", "runs with mixed trials", "flipped between runs"), rows, "lrl"),
    ]
    if len(rows) < len(cases):
        document.append(Paragraph(f"These are the worst {len(rows):,}; `--all` lists them.", "dim"))
    return document + damage(damaged)
