"""What a judge's evidence shows, worked out afresh from its verdicts."""

import posixpath
from collections import Counter
from collections.abc import Mapping

from evalpin.calibration.evidence import (
    LEAKED,
    NONE,
    CalibrationLock,
    Entry,
    Unsound,
    confusion_of,
    entries_of,
    read_evidence,
    word,
)
from evalpin.calibration.labels import Bars, bars, label_paths, labels_digest, read_labels
from evalpin.calibration.standing import Assessment, Subject, identity, subject_of
from evalpin.errors import EvalpinError
from evalpin.pins.drift import changes, listed
from evalpin.pins.suite import Suite
from evalpin.suite.layout import JudgeFiles

# The share of each class that needs a verdict, lest a judge pass by skipping the hard examples.
MIN_COVERAGE = 0.8


def label_shortfalls(labels: Counter[str], needed: Bars) -> list[str]:
    """`labels` counts the usable ones by class."""
    if not labels.total():
        return [f"it has no labels, and needs {needed.min_labels} of each class"]
    if len(+labels) == 1:
        only = next(iter(+labels))
        return [
            f"its labels are of one class only ({labels[only]:,} {only}); it needs {needed.min_labels} of each"
        ]
    if min(labels.values()) < needed.min_labels:
        counts = f"{labels['pass']:,} pass and {labels['fail']:,} fail"
        return [f"it has too few labels ({counts}); it needs {needed.min_labels} of each class"]
    return []


def shortfalls(entries: Mapping[str, Entry], needed: Bars) -> list[str]:
    """Each reason why these verdicts do not make a calibrated judge."""
    usable = Counter(entry.label for entry in entries.values() if entry.verdict != LEAKED)
    skipped = Counter(entry.label for entry in entries.values() if entry.verdict == NONE)
    found = [
        f"{skipped[label]:,} of its {usable[label]:,} {label} labels have no verdict; "
        f"at least {MIN_COVERAGE:.0%} need one"
        for label in ("pass", "fail")
        if skipped[label] and (usable[label] - skipped[label]) / usable[label] < MIN_COVERAGE
    ]
    found += label_shortfalls(usable if found else usable - skipped, needed)
    tp, fn, fp, tn = confusion_of(entries.values())
    for name, right, total, bar in (
        ("TPR", tp, tp + fn, needed.min_tpr),
        ("TNR", tn, tn + fp, needed.min_tnr),
    ):
        if total and right / total < bar:
            # With as many digits as it takes not to print as the bar.
            rounded = (round(100 * right / total, digits) for digits in range(1, 7))
            shown = next((each for each in rounded if each < round(100 * bar, 9)), 100 * right / total)
            found.append(f"{name} {shown}% ({right:,}/{total:,}) is below the bar of {100 * bar:g}%")
    return found


def edits(judge: JudgeFiles, before: Subject, now: Subject) -> list[str]:
    """What differs, in the words of the files."""
    names = {"prompt": posixpath.basename(judge.prompt or "prompt.md")}
    parts = changes(before["parts"], now["parts"])
    found = [names.get(part, part) for group in parts for part in group]
    found += [f"rubric `{name}`" for group in changes(before["rubrics"], now["rubrics"]) for name in group]
    return found or ["its pin"] * (before["pin"] != now["pin"])


def assess(suite: Suite, judge: JudgeFiles) -> Assessment:
    try:
        lock = read_evidence(suite.snapshot, judge.name)
    except Unsound as fault:
        return {"standing": {"state": "stale"}, "kind": fault.kind, "message": fault.message}
    found = _assess(suite, judge, lock)
    if lock and (waiver := lock.get("waiver")) and waiver["judge"] == identity(subject_of(suite, judge)):
        found["waiver"] = (waiver["reason"], waiver["until"])
    return found


def _assess(suite: Suite, judge: JudgeFiles, lock: CalibrationLock | None) -> Assessment:
    def problem(state: str, message: str) -> Assessment:
        return {"standing": {"state": state}, "kind": f"calibration_{state}", "message": message}

    name = f"judge `{judge.name}`"
    if lock is None or lock["source"] == "none":
        return problem("missing", f"{name} has never been calibrated")
    edited = ", ".join(edits(judge, lock["judge"], subject_of(suite, judge)))
    if lock["source"] == "adopted":
        if edited:
            return problem("stale", f"{name} changed since it was adopted uncalibrated ({edited})")
        return {"standing": {"state": "uncalibrated"}}
    try:
        labels = read_labels(suite.snapshot, judge.name)
    except EvalpinError as error:
        return problem("stale", error.message) | {"kind": "calibration_labels", "hint": error.hint or ""}
    entries = entries_of(lock)
    moved = changes(
        {key: (entry.item, entry.label) for key, entry in entries.items()},
        {key: (row.item, word(row.label)) for key, row in labels.items()},
    )
    relabelled = ""
    if moved or lock.get("labels") != labels_digest(labels):
        files = ", ".join(map(posixpath.basename, label_paths(suite.snapshot, judge.name)))
        relabelled = f"{files or 'calibration.jsonl'}: {moved.words(4) or 'their digest differs'}"
    if edited:
        also = f"; labels in {relabelled}" * bool(relabelled)
        return problem("stale", f"{name} changed since it was calibrated ({edited}{also})")
    if relabelled:
        return problem("stale", f"the labels of {name} changed since it was calibrated ({relabelled})")
    found: Assessment = {"standing": {"state": "calibrated"}}
    if short := shortfalls(entries, bars(judge.settings)):
        if leaked := [key for key, entry in entries.items() if entry.verdict == LEAKED]:
            short.append(f"its prompt holds {listed(leaked, 4)}, which do not count")
        found = problem("failing", f"{name} fails its calibration: {'; '.join(short)}")
    tp, fn, fp, tn = confusion_of(entries.values())
    found["standing"].update({"tp": tp, "fn": fn, "fp": fp, "tn": tn})
    if lock["source"] == "imported":
        found["standing"]["imported"] = True
    return found
