"""The lock, and what differs from it."""

from typing import Any

from evalpin.gates.verify import Verification
from evalpin.pins.drift import Changes
from evalpin.pins.lock import Lock
from evalpin.report.counts import count
from evalpin.report.document import Bullets, Document, Paragraph, Span, Table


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


def lock_document(lock: Lock, written: bool, changed: dict[str, Changes]) -> Document:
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
    return document + ([Table(("part", "change"), rows, "ll", headed=False)] if rows else [])


def verification_json(found: Verification) -> dict[str, Any]:
    lock = found.drift.lock
    return {
        "ok": not found.problems,
        "problems": [problem._asdict() for problem in found.problems],
        "version": lock["version"] if lock else None,
        "cases": found.suite.summary["count"],
        "pins": found.suite.pins,
        "changed": {part: changes._asdict() for part, changes in found.drift.parts.items()},
    }


def verification_document(found: Verification) -> Document:
    lock = found.drift.lock
    if lock and not found.problems:
        return [
            Paragraph(
                [Span("ok", "good"), f": suite v{lock['version']} matches its lock ({_contents(lock)})"]
            )
        ]
    hints = dict.fromkeys(problem.hint for problem in found.problems if problem.hint)
    return [
        Paragraph(f"{count(len(found.problems), 'problem')} in {found.suite.snapshot.name}:", "bad"),
        Bullets([problem.message for problem in found.problems]),
        *(Paragraph([Span("next:", "bold"), f" {hint}"]) for hint in hints),
    ]
