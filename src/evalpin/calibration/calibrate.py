"""Measuring judges against their labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalpin.calibration.asking import ask, discard, judge_ledger
from evalpin.calibration.assessment import shortfalls
from evalpin.calibration.evidence import (
    LEAKED,
    NONE,
    CalibrationLock,
    Entry,
    confusion_of,
    entries_of,
    figures_of,
    salvage,
    word,
    write_evidence,
)
from evalpin.calibration.imported import read_verdicts, require_newer
from evalpin.calibration.labels import Bars, Label, bars, labelled, labels_digest, labels_path, read_rows
from evalpin.calibration.leaks import leaked
from evalpin.calibration.standing import (
    calibrate_command,
    can_be_asked,
    identity,
    needing_calibration,
    subject_of,
)
from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.pins.suite import Suite
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.judges import JudgeUnusable
from evalpin.runs.ledger import Verdict, verdict_key
from evalpin.stats.agreement import Confusion
from evalpin.suite.layout import JUDGES, JudgeFiles


class Request(NamedTuple):
    # Another tool's verdicts.
    verdicts: Path | None = None
    # Ask about every label again; `check` does so too, and writes nothing.
    fresh: bool = False
    check: bool = False


class Calibration(NamedTuple):
    """One judge, measured."""

    name: str
    bars: Bars
    rows: dict[str, Label]
    entries: dict[str, Entry]
    # The judge's reasons, as far as they are on this machine.
    reasons: dict[str, str]
    # With verdicts lacking, only those that no further verdict could mend.
    shortfalls: list[str]
    # Examples on which the judge was asked and gave no verdict. With any, nothing is written.
    ungraded: list[str]
    imported: bool
    # Ids among the imported verdicts that no row has.
    strays: list[str]
    calls: int
    cost: float | None
    models: list[str]
    # The last calibration, and the examples whose verdict is not what it was then.
    previous: CalibrationLock | None
    flipped: list[str]
    written: bool

    @property
    def confusion(self) -> Confusion:
        return confusion_of(self.entries.values())

    @property
    def ok(self) -> bool:
        return not self.shortfalls and not self.ungraded

    @property
    def unlabelled(self) -> list[str]:
        return [name for name, row in self.rows.items() if row.label is None]

    @property
    def repeated(self) -> list[str]:
        """Labels whose example another label has too."""
        times = Counter(entry.item for entry in self.entries.values())
        return [name for name, entry in self.entries.items() if times[entry.item] > 1]

    @property
    def disagreements(self) -> list[str]:
        return [
            name for name, entry in self.entries.items() if entry.verdict not in (entry.label, NONE, LEAKED)
        ]

    def having(self, verdict: str) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.verdict == verdict]


class Calibrated(NamedTuple):
    judges: dict[str, Calibration]
    # Why a judge, one of several, could not be asked.
    errors: dict[str, EvalpinError]

    @property
    def status(self) -> int:
        results = self.judges.values()
        if any(result.shortfalls and not result.ungraded for result in results):
            return 1
        return 2 if self.errors else 3 if any(result.ungraded for result in results) else 0


def pick_judges(suite: Suite, name: str | None, one_for: str | None = None) -> list[JudgeFiles]:
    """The judge of this name, or all that need calibration. `one_for` is an option that takes a single one."""
    judges = needing_calibration(suite)
    if name is None:
        if one_for and len(judges) != 1:
            raise EvalpinError(f"{one_for} is for one judge", hint=f"name it: {suggest('', judges)}")
        return list(judges.values())
    name = name.replace("\\", "/").removeprefix(JUDGES + "/").rstrip("/")
    if name in judges:
        return [judges[name]]
    if name in suite.layout.judges:
        raise EvalpinError(f"judge `{name}` is deterministic, so it needs no calibration")
    raise EvalpinError(f"there is no judge `{name}`", hint=suggest(name, judges))


def calibrate(
    suite: Suite, name: str | None = None, controls: Controls | None = None, request: Request | None = None
) -> Calibrated:
    """Measure one of the work tree's judges, or all of them, and write each one's calibration.lock."""
    request = request or Request()
    judges = pick_judges(suite, name, "--verdicts" if request.verdicts else None)
    # Every file is read before the first call is paid for.
    sittings = [_Sitting(suite, judge, request) for judge in judges]
    found = Calibrated({}, {})
    with Bench(suite.config, controls or Controls()) as bench:
        for sitting in sittings:
            try:
                found.judges[sitting.judge.name] = sitting.measure(bench)
            except JudgeUnusable as error:
                if len(judges) == 1:
                    raise
                found.errors[sitting.judge.name] = error
    return found


class _Sitting:
    def __init__(self, suite: Suite, judge: JudgeFiles, request: Request) -> None:
        self.suite, self.judge, self.request = suite, judge, request
        self.subject = subject_of(suite, judge)
        self.rows = read_rows(suite.snapshot, judge.name)
        self.labels = labelled(self.rows)
        self.locks = salvage(suite, judge.name)
        self.earlier = [(lock, entries_of(lock)) for lock in self.locks if "verdicts" in lock]
        skipped = leaked(suite, judge, self.labels)
        self.wanted = {name: row for name, row in self.labels.items() if name not in skipped}
        path = labels_path(judge.name)
        if not suite.snapshot.has(path) and (suite.project.root / path).is_file():
            raise EvalpinError(
                f"{path}: git ignores these labels, so nobody else could check the calibration",
                hint=f"run `git add --force {suite.project.prefix}{path}`",
            )

    def _kept(self, source: str) -> tuple[dict[str, Verdict], set[str]]:
        """The recorded verdicts of this very judge on examples that are unchanged, and the models behind them."""
        kept: dict[str, Verdict] = {}
        models: set[str] = set()
        for lock, entries in self.earlier:
            if lock["source"] != source or lock["judge"] != self.subject:
                continue
            by_item = {entry.item: entry for entry in entries.values()}
            for name, row in self.wanted.items():
                entry = (
                    entries[name]
                    if name in entries and entries[name].item == row.item
                    else by_item.get(row.item)
                )
                if entry and entry.verdict != LEAKED and name not in kept:
                    kept[name] = {"passed": None if entry.verdict == NONE else entry.verdict == "pass"}
                    models.update(lock.get("models", []))
        return kept, models

    def _import(self, file: Path) -> dict[str, Verdict]:
        verdicts = read_verdicts(file, self.rows)
        accepted, _ = self._kept("imported")
        # Verdicts already on record for this judge lose nothing by a later edit of its bars or a comment.
        if not all(
            name in accepted and accepted[name]["passed"] == verdicts[name]["passed"]
            for name in self.wanted.keys() & verdicts.keys()
        ):
            old = self.earlier[0][1] if self.earlier else {}
            reworded = [
                name for name, row in self.wanted.items() if name in old and old[name].item != row.item
            ]
            require_newer(self.suite, self.judge, file, reworded)
        return verdicts

    def measure(self, bench: Bench) -> Calibration:
        request, name = self.request, self.judge.name
        afresh, calls = request.fresh or request.check, bench.calls["judge"]
        pending = judge_ledger(self.suite.project, name, "pending")
        verdicts, models = ({}, set[str]()) if afresh else self._kept("imported")
        imported = bool(request.verdicts or (verdicts and len(verdicts) == len(self.wanted)))
        if request.verdicts:
            verdicts = self._import(request.verdicts)
        elif not imported:
            verdicts, models = ({}, set()) if afresh else self._kept("measured")
            if rows := [row for row in self.wanted.values() if row.id not in verdicts]:
                if not can_be_asked(self.judge):
                    raise JudgeUnusable(
                        f"judge `{name}` has no `model`, `call` or `command`, so evalpin cannot ask it",
                        hint=f"have your tool grade {labels_path(name)}, then run `{calibrate_command(self.judge)}`",
                    )
                verdicts |= ask(
                    bench, bench.judges(self.suite)[name], rows, None if request.check else pending
                )
        models |= {verdict["model"] for verdict in verdicts.values() if "model" in verdict}
        entries = {
            key: Entry(
                word(row.label),
                word(verdicts.get(key, {}).get("passed")) if key in self.wanted else LEAKED,
                row.item,
            )
            for key, row in sorted(self.labels.items())
        }
        ungraded = [] if imported else [key for key, entry in entries.items() if entry.verdict == NONE]
        at_best = entries | {key: entries[key]._replace(verdict=entries[key].label) for key in ungraded}
        short = shortfalls(at_best, bars(self.judge.settings))
        reasons, written = self._reasons(verdicts, entries), False
        if not entries and self.locks and not request.check:
            # There is nothing to record, but a conflict still needs its repair.
            fitting = (lock for lock in self.locks if lock["judge"] == self.subject)
            written = write_evidence(self.suite, name, next(fitting, self.locks[0]))
        elif entries and not ungraded and not request.check:
            written = self._write(entries, imported, sorted(models), keep_waiver=bool(short))
            discard(pending)
        previous, old = self.earlier[0] if self.earlier else (None, {})
        costs = [verdict["cost"] for verdict in verdicts.values() if "cost" in verdict]
        return Calibration(
            name=name,
            bars=bars(self.judge.settings),
            rows=self.rows,
            entries=entries,
            reasons=reasons,
            shortfalls=short,
            ungraded=ungraded,
            imported=imported,
            strays=sorted(verdicts.keys() - self.rows.keys()),
            calls=bench.calls["judge"] - calls,
            cost=sum(costs) if costs else None,
            models=sorted(models),
            previous=previous,
            flipped=[
                key
                for key, entry in entries.items()
                if key in old
                and old[key].item == entry.item
                and {old[key].verdict, entry.verdict} == {"pass", "fail"}
            ],
            written=written,
        )

    def _reasons(self, verdicts: dict[str, Verdict], entries: dict[str, Entry]) -> dict[str, str]:
        """Reasons may quote anything, so they are kept on this machine and out of the lock."""
        reasons, judge = {}, identity(self.subject)
        with judge_ledger(self.suite.project, self.judge.name, "reasons") as ledger:
            for name in self.wanted.keys() & verdicts.keys():
                key = verdict_key(entries[name].item, f"{judge} {entries[name].verdict}")
                known = ledger.get(key)
                if reason := verdicts[name].get("reason", known):
                    reasons[name] = reason
                    if reason != known and not self.request.check:
                        ledger.put(key, reason)
        return reasons

    def _write(
        self, entries: dict[str, Entry], imported: bool, models: Sequence[str], keep_waiver: bool
    ) -> bool:
        fields: dict[str, Any] = {
            "source": "imported" if imported else "measured",
            "labels": labels_digest(self.labels),
            "figures": figures_of(entries),
            "judge": self.subject,
            "verdicts": {name: entry.line for name, entry in entries.items()},
        }
        if models:
            fields["models"] = models
        waivers = [lock["waiver"] for lock in self.locks if "waiver" in lock and keep_waiver]
        if waivers := [waiver for waiver in waivers if waiver["judge"] == identity(self.subject)]:
            fields["waiver"] = waivers[0]
        return write_evidence(self.suite, self.judge.name, fields)
