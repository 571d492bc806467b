"""What a change does to the test itself."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evalpin.calibration.labels import bars, read_labels
from evalpin.errors import EvalpinError
from evalpin.gates.lowering import lowered_gates
from evalpin.gates.stages import LAST_RELEASE, Gates, load_gates
from evalpin.gates.steps import Facts, suite_facts
from evalpin.git.snapshot import Snapshot
from evalpin.pins.diff import renames
from evalpin.pins.digests import digest
from evalpin.pins.drift import changes, listed
from evalpin.pins.suite import Suite
from evalpin.runner.checks import check_kind
from evalpin.runner.plan import KINDS
from evalpin.runs.record import CHECK, JUDGE
from evalpin.suite.cases import Case


class Alteration(NamedTuple):
    # Stable, for scripts. It starts with what `subject` names: case, judge, label, rubric, gate or trials.
    kind: str
    subject: str
    message: str
    # What the subject became. A sign-off holds for this outcome and no other.
    outcome: str = ""
    weakens: bool = True
    # The cases whose old form is run while the weakening is not approved.
    holds: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return digest(f"{self.kind}\0{self.subject}\0{self.outcome}")


def readable_gates(snapshot: Snapshot) -> Gates | None:
    """Gates that do not load were never a bar, and must not stop the change that repairs them."""
    try:
        return load_gates(snapshot)
    except EvalpinError as error:
        if error.status != 2:
            raise
        return None


def alterations(base: Suite, suite: Suite) -> list[Alteration]:
    gates = readable_gates(base.snapshot) or {}
    picks = {pick for stage in gates.values() for step in stage["steps"] for pick in step["cases"]}
    gated = {f"{kind}:{pick}" for pick in picks for kind in KINDS} | picks
    return [
        *gate_alterations(gates, load_gates(suite.snapshot) or {}, base, suite),
        *_trials(base, suite),
        *_release_tags(base, suite, gates),
        *_cases(base, suite, gated),
        *_judges(base, suite),
        *_rubrics(base, suite),
    ]


def gate_alterations(before: Gates, after: Gates, base: Suite, suite: Suite) -> list[Alteration]:
    defaults = base.trials, suite.trials
    return [Alteration("gate_lowered", *found) for found in lowered_gates(before, after, defaults)]


def _trials(base: Suite, suite: Suite) -> Iterator[Alteration]:
    before, after = base.trials, suite.trials
    if after < before:
        words = f"the default number of trials went from {before} to {after}"
        yield Alteration("trials_lowered", "trials", words, str(after))


def _release_tags(base: Suite, suite: Suite, gates: Gates) -> Iterator[Alteration]:
    """A pattern that matches no tag leaves nothing to compare with."""
    before, after = (side.config.get("release", {}).get("tags", "") for side in (base, suite))
    if before != after and any(
        step["compare_to"] == LAST_RELEASE for stage in gates.values() for step in stage["steps"]
    ):
        words = f"`{LAST_RELEASE}` now means {f'a tag like `{after}`' if after else 'any release tag'}"
        yield Alteration("gate_release_tags", LAST_RELEASE, words, after)


def _cases(base: Suite, suite: Suite, gated: set[str]) -> Iterator[Alteration]:
    def differing(side: Suite, other: Suite) -> dict[str, Case]:
        theirs = {path: file.digest for path, file in other.index.files.items()}
        return side.index.cases(path for path, f in side.index.files.items() if theirs.get(path) != f.digest)

    old, new = differing(base, suite), differing(suite, base)
    found = changes(*({name: (case.digests, case.path) for name, case in s.items()} for s in (old, new)))
    renamed = renames(found, *({name: case.digests[:2] for name, case in s.items()} for s in (old, new)))
    added = [new[name] for name in found.added if name not in renamed.values()]
    for name, facts in suite_facts(suite, added).items():
        if until := facts.excused_until:
            yield Alteration(
                "case_known_failure", name, f"new case `{name}` is a known failure until {until}", until
            )
    for name in found.removed + found.edited:
        [was] = suite_facts(base, [old[name]]).values()
        title = f"{'critical ' * was.critical}case `{name}`"
        if (case := new.get(renamed.get(name, name))) is None:
            yield Alteration("case_removed", name, f"{title} was removed", "", not was.skipped, (name,))
            continue
        [now] = suite_facts(suite, [case]).values()
        edits = list(_case_edits(old[name], case, was, now, gated, set(suite.layout.judges)))
        for kind, words, outcome, holds in edits:
            held = (name,) * (holds or case.id != name)
            yield Alteration(kind, name, f"{title} {words}", outcome, not was.skipped, held)
        if case.id != name:
            yield Alteration("case_renamed", name, f"{title} is now `{case.id}`", case.id, False)
        elif not edits and old[name].digests[:2] != case.digests[:2]:
            yield Alteration("case_edited", name, f"{title} has another {_part(old[name], case)}", "", False)


def _part(old: Case, new: Case) -> str:
    return " and ".join(
        part for at, part in enumerate(("input", "grading")) if old.digests[at] != new.digests[at]
    )


def _case_edits(
    old: Case, new: Case, was: Facts, now: Facts, gated: set[str], judges: set[str]
) -> Iterator[tuple[str, str, str, bool]]:
    """Each weakening's kind, words and outcome, and whether the old case must be run to undo it."""
    form = "".join(new.digests[:2])

    def graders(case: Facts) -> Counter[str]:
        return Counter(CHECK + kind if (kind := check_kind(name)) else name for name in case.graders)

    if was.critical and not now.critical:
        yield "case_not_critical", "is no longer critical", "", False
    if now.excused_until > was.excused_until:
        until = now.excused_until
        yield "case_known_failure", f"became a known failure until {until}", until, False
    if left := sorted((was.selectors - now.selectors) & gated):
        yield "case_ungated", f"left {listed(left)}, which a gate picks", " ".join(left), False
    if old.digests[:2] == new.digests[:2]:
        return
    lost = [
        name.replace(":", " ", 1)
        for name in graders(was) - graders(now)
        if name.startswith(CHECK) or name.removeprefix(JUDGE) in judges
    ]
    if now.skipped and not was.skipped:
        yield "case_skipped", "is now skipped", "", True
    elif lost:
        yield "case_grader_removed", f"lost {listed(lost)}", form, True
    elif was.critical and (old.digests.input != new.digests.input or not _only_more_checks(old, new)):
        yield "case_critical_edited", f"has another {_part(old, new)}", form, True


def _only_more_checks(old: Case, new: Case) -> bool:
    before, after = old.grading, new.grading
    checks = after.pop("checks", [])
    return all(check in checks for check in before.pop("checks", [])) and before == after


def _judges(base: Suite, suite: Suite) -> Iterator[Alteration]:
    old, new = base.layout.judges, suite.layout.judges
    pins = [{name: judge["pin"] for name, judge in s.summary["judges"].items()} for s in (base, suite)]
    renamed = renames(changes(*pins), *pins)
    for name, judge in old.items():
        settings, title, heir = judge.settings, f"judge `{name}`", renamed.get(name, name)
        now = new[heir].settings if heir in new else None
        guarded: tuple[str, ...] = ()
        if (settings.get("deterministic") or settings.get("critical")) and pins[0][name] != pins[1].get(heir):
            # A check that is gone is lost to every case that had it.
            every = now is None and settings.get("deterministic")
            guarded = tuple(
                case
                for case, facts in suite_facts(base).items()
                if (facts.critical or every) and not facts.skipped and JUDGE + name in facts.graders
            )
        if now is None:
            yield Alteration("judge_removed", name, f"{title} was removed", holds=guarded)
            continue
        if pins[0][name] != pins[1][heir]:
            # A model judge's edit answers to its labels; a check's code answers to nothing else.
            held = guarded if settings.get("deterministic") else ()
            words = f"{title} was edited" + f", and it can veto through {listed(list(held), 3)}" * bool(held)
            yield Alteration("judge_edited", name, words, pins[1][heir], bool(held), held)
        if settings.get("critical") and not now.get("critical"):
            yield Alteration("judge_not_critical", name, f"{title} can no longer veto")
        if _lower(settings.get("threshold", {}), threshold := now.get("threshold", {})):
            words = f"{title} has a lower `threshold`"
            yield Alteration("judge_bar_lowered", f"{name}/threshold", words, repr(threshold))
        if settings.get("deterministic"):
            continue
        if now.get("deterministic"):
            yield Alteration(
                "judge_unmeasured", name, f"{title} now says `deterministic`, and needs no labels"
            )
            continue
        for (bar, before), after in zip(bars(settings)._asdict().items(), bars(now), strict=True):
            if after < before:
                words = f"{title} has a lower `{bar}`: {before:g} → {after:g}"
                yield Alteration("judge_bar_lowered", f"{name}/{bar}", words, f"{after:g}")
        yield from _labels(base, suite, name, heir)
        yield from _standing(base, suite, name, heir)


def _lower(before: float | dict[str, float], after: float | dict[str, float]) -> bool:
    old, new = (each if isinstance(each, dict) else {"": each} for each in (before, after))
    return any(new.get(scorer, new.get("", -math.inf)) < bar for scorer, bar in old.items())


def _standing(base: Suite, suite: Suite, name: str, heir: str) -> Iterator[Alteration]:
    from evalpin.calibration.standing import standings

    try:
        before = standings(base)[name]["state"]
    except EvalpinError:
        return
    after = standings(suite)[heir]
    if before == "calibrated" and after["state"] in ("waived", "uncalibrated"):
        words = f"judge `{name}` was calibrated and is now {after['state']}, so it cannot block"
        yield Alteration("judge_uncalibrated", name, words, after.get("until", ""))


def _labels(base: Suite, suite: Suite, name: str, heir: str) -> Iterator[Alteration]:
    try:
        old = read_labels(base.snapshot, name)
    except EvalpinError:
        return
    new = read_labels(suite.snapshot, heir)
    by_item = {row.item: row for row in new.values()}
    for key, row in old.items():
        title, subject = f"example `{key}` of judge `{name}`", f"{name}/{key}"
        same = new.get(key)
        now = same if same and same.item == row.item else by_item.get(row.item, same)
        if now is None:
            yield Alteration("label_removed", subject, f"{title} was removed")
        elif now.label != row.label:
            was, became = ("pass" if each.label else "fail" for each in (row, now))
            yield Alteration("label_flipped", subject, f"{title} was relabelled: {was} → {became}", now.item)
        elif now.item != row.item:
            yield Alteration("label_edited", subject, f"{title} was rewritten", now.item)


def _rubrics(base: Suite, suite: Suite) -> Iterator[Alteration]:
    for name, old in base.rubrics.items():
        new, title = suite.rubrics.get(name), f"rubric `{name}`"
        if new is None:
            yield Alteration("rubric_removed", name, f"{title} was removed", "", bool(old["owner"]))
            continue
        if new["text"] != old["text"]:
            yield Alteration("rubric_edited", name, f"{title} was edited", digest(new["text"]), False)
        if old["owner"] and new["owner"] != old["owner"]:
            words = f"{title} changed owner: {old['owner']} → {new['owner'] or 'none'}"
            yield Alteration("rubric_owner", name, words, new["owner"] or "")
