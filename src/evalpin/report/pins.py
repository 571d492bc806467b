"""The lock, and what differs from it."""

from typing import TYPE_CHECKING, Any

from evalpin.gates.verify import Verification
from evalpin.pins.drift import Changes, Problem
from evalpin.pins.lock import Lock
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Heading, Paragraph, Span, Table, Text

if TYPE_CHECKING:
    from evalpin.gates.weakening import Alteration

# Each with who approved it.
Altered = list[tuple["Alteration", str | None]]
_FEW = 50


def _contents(lock: Lock) -> str:
    sizes = {"case": lock["cases"], "judge": len(lock["judges"]), "rubric": len(lock["rubrics"])}
    return ", ".join(count(size, noun) for noun, size in sizes.items())


def lock_json(lock: Lock) -> dict[str, Any]:
    return {
        "version": lock["version"],
        "cases": lock["cases"],
        "pins": lock["pins"],
        "judges": lock["judges"],
    }


def lock_document(lock: Lock, written: bool, changed: dict[str, Changes], waiting: list[Problem]) -> Document:
    """`waiting` holds the judges that need calibration next."""
    pins = lock["pins"]
    document: Document = [
        Paragraph(
            f"{'Locked' if written else 'Already locked:'} suite v{lock['version']}: {_contents(lock)}",
            "bold",
        ),
        Paragraph(
            f"cases@{pins['cases'][:8]} judges@{pins['judges'][:8]} rubrics@{pins['rubrics'][:8]}", "dim"
        ),
    ]
    rows = [(part, found.words()) for part, found in changed.items() if found]
    if rows:
        document.append(Table(("part", "change"), rows, "ll", headed=False))
    return document + [
        Paragraph([Span("next:", "bold"), f" {each.message}; {each.hint.replace(' && evalpin lock', '')}"])
        for each in waiting
    ]


def verification_json(found: Verification) -> dict[str, Any]:
    lock = found.drift.lock
    return {
        "ok": not found.problems,
        "problems": [problem._asdict() for problem in found.problems],
        "version": lock["version"] if lock else None,
        "cases": found.suite.summary["count"],
        "pins": found.suite.pins,
        "changed": {part: changes._asdict() for part, changes in found.drift.parts.items()},
        "judges": dict(found.judges),
        "base": found.base and found.base.name,
        "alterations": alterations_json(found.base.signed if found.base else []),
    }


def alterations_json(altered: Altered) -> list[dict[str, Any]]:
    return [
        {"kind": each.kind, "subject": each.subject, "message": each.message}
        | {"weakens": each.weakens, "approved_by": by}
        for each, by in altered
    ]


def alterations_document(altered: Altered, everything: bool = True) -> Document:
    if not altered:
        return []
    ordered = sorted(altered, key=lambda item: (not item[0].weakens, item[1] is not None))
    shown = ordered if everything else ordered[:_FEW]
    items: list[Text] = [
        [Span(f"approved by {by}", "good") if by else Span("NOT APPROVED", "bad"), f": {each.message}"]
        if each.weakens
        else each.message
        for each, by in shown
    ]
    if more := len(ordered) - len(shown):
        items.append(f"and {more:,} more; `--all` lists them")
    return [Heading("What the change does to the test"), Bullets(items)]


def _untrusted(found: Verification) -> Document:
    """The judges that are no problem, and still cannot block."""
    judges = {
        name: each for name, each in found.judges.items() if each["state"] in ("uncalibrated", "waived")
    }
    if not judges:
        return []
    from evalpin.report.words import standing_caution

    return [Paragraph(standing_caution(name, each) or "", "warn") for name, each in judges.items()]


def verification_document(found: Verification) -> Document:
    lock, base, document = found.drift.lock, found.base, _untrusted(found)
    if base:
        document += alterations_document(base.signed) or [
            Paragraph(f"Nothing in the test is removed, edited or lowered since `{base.name}`.")
        ]
    if lock and not found.problems:
        matches = f": suite v{lock['version']} matches its lock ({_contents(lock)})"
        return [Paragraph([Span("ok", "good"), matches]), *document]
    hints = dict.fromkeys(problem.hint for problem in found.problems if problem.hint)
    messages = [problem.message for problem in found.problems if problem.kind != "weakening"]
    if weakenings := len(found.problems) - len(messages):
        messages.append(f"{count(weakenings, 'weakening')} of the test, listed below, without approval")
    return [
        Paragraph(f"{count(len(found.problems), 'problem')} in {found.suite.snapshot.name}:", "bad"),
        Bullets(messages),
        *document,
        *(Paragraph([Span("next:", "bold"), f" {hint}"]) for hint in hints),
    ]
