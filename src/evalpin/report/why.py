"""A case's origin, edits and outcomes."""

from typing import Any

from evalpin.analysis.origin import Event, Origin, Showing
from evalpin.pins.diff import ABSENT, FieldChange
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Style, Table, Text
from evalpin.report.log import commit_json, commit_line, damage, listed_json, shortened
from evalpin.report.suite_diff import old_and_new
from evalpin.report.words import share
from evalpin.runs.record import OUTCOME_NAMES, SKIP
from evalpin.runs.scores import is_whole, passes, tally

_EVENTS, _FIELDS = 15, 6
_TONES: dict[str, Style] = {"added": "good", "removed": "bad", "unreadable": "warn", "present": "warn"}


def why_json(origin: Origin) -> dict[str, Any]:
    def event(each: Event) -> dict[str, Any]:
        fields = [{k: v for k, v in field._asdict().items() if v is not ABSENT} for field in each.fields]
        place = {"path": each.path, "was": each.was or None, "fields": fields}
        return {"kind": each.kind} | commit_json(each.commit) | place

    def run(each: Showing) -> dict[str, Any]:
        outcomes = [OUTCOME_NAMES[letter] for letter in each.outcomes]
        return listed_json(each.run) | {"outcomes": outcomes, "marks": each.marks, "changed": each.changed}

    events = list(map(event, origin.events))
    return {
        "id": origin.id,
        "path": origin.case and origin.case.path,
        "trace_id": origin.trace_id,
        "trace_url": origin.trace_url,
        "added": None if origin.hidden else next((each for each in events if each["kind"] == "added"), None),
        "events": events,
        "runs": list(map(run, origin.runs)),
        "shallow": origin.hidden is not None,
        "damaged": [error.message for error in origin.damaged],
    }


def _field(change: FieldChange) -> Span:
    if change.before is ABSENT and change.after is ABSENT:
        return Span(change.field)
    return Span(f"{change.field}: {old_and_new(change)}")


def _event_rows(event: Event, everything: bool) -> list[list[Text]]:
    details: list[Text] = {
        "added": [Span(f"to {event.path}", "dim")],
        "removed": [Span(f"from {event.path}", "dim")],
        "moved": [Span(f"{event.was} → {event.path}", "dim")],
        "renamed": [Span(f"its id was {event.was}", "dim")],
        "present": [Span(f"in {event.path}, where this clone's history ends", "dim")],
        "unreadable": [
            Span(f"{event.path} does not parse; an edit shown here may be the next commit's", "dim")
        ],
        "edited": list(map(_field, event.fields)),
    }[event.kind]  # type: ignore[assignment]
    if not everything and len(details) > _FIELDS:
        details[_FIELDS:] = [Span(f"and {len(details) - _FIELDS:,} more fields", "dim")]
    first: list[Text] = [Span(event.kind, _TONES.get(event.kind, "")), commit_line(event.commit)]
    return [first, *(["", detail] for detail in details)]


def _run_row(showing: Showing) -> list[Text]:
    header, counts = showing.run.header, tally(showing.outcomes)
    if not showing.outcomes.strip(SKIP):
        verdict = Span("skipped", "dim")
    elif not is_whole(showing.outcomes):
        verdict = Span("unknown", "warn")
    else:
        verdict = Span("pass", "good") if passes(counts) else Span("fail", "bad")
    notes = [", ".join(showing.changed) + " changed"] * bool(showing.changed)
    notes += [", ".join(showing.marks) + " run"] * bool(showing.marks)
    return [
        Span(header["created"][:10], "dim"),
        Span(header["id"][:8], "dim"),
        Span(shortened(header["name"], 18)),
        verdict,
        share(counts) if counts[1] else "",
        Span("; ".join(notes)),
    ]


def why_document(origin: Origin, everything: bool = False) -> Document:
    case = origin.case
    facts: list[Text] = []
    if case:
        notes = case.notes
        facts += [Span(str(notes["description"]))] if "description" in notes else []
        traits = ["critical"] * ("critical" in notes) + [f"tag {tag}" for tag in notes.get("tags", [])]
        facts.append(Span(", ".join([case.path, *traits]), "dim"))
        if origin.trace_id:
            facts.append(Span(f"trace {origin.trace_id}" + f": {origin.trace_url}" * bool(origin.trace_url)))
        else:
            facts.append(Span("no trace_id", "dim"))
        if failure := notes.get("known_failure"):
            facts.append(Span(f"known to fail until {failure['until']}: {failure['reason']}", "warn"))
    events = origin.events
    left_out = 0 if everything else max(0, len(events) - _EVENTS)
    rows = _event_rows(events[0], everything)
    if left_out:
        rows.append(["…", Span(f"{left_out:,} more; `--all` lists them", "dim")])
    rows += [row for event in events[1 + left_out :] for row in _event_rows(event, everything)]
    document: Document = [
        Heading(["Case ", Span(origin.id, "bold")]),
        Bullets(facts or [Span("no longer in the suite", "warn")]),
        Heading("History"),
        Table(("what", "commit"), rows, "ll", headed=False),
    ]
    if origin.hidden:
        document.append(
            Paragraph(f"This shallow clone hides the commit that added it: {origin.hidden}.", "warn")
        )
    document.append(Heading("Recent runs"))
    if origin.runs:
        header = ("date", "id", "run", "outcome", "passed", "since the run before")
        document.append(Table(header, list(map(_run_row, origin.runs)), "llllrl", headed=False))
    else:
        document.append(Bullets([Span("none has this case", "dim")]))
    return document + damage(origin.damaged)
