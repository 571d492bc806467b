"""Where one gates.yml asks less than another. What cannot be shown to ask as much counts as less."""

from collections.abc import Iterator
from typing import Any

from evalpin.gates.stages import NEED_A_BASELINE, ONLINE_AB, RATES, Gates, Rule, Stage, Step
from evalpin.gates.steps import step_trials

_LEVELS = ("show", "warn", "block")
_SCOPE = ("cases", "sample", "trials", "checks", "judges", "compare_to", "alert", "artifact")
# A subject, what happened to it in words, and what it became.
Lowered = tuple[str, str, str]
# The trials of a step that names none, before and after.
Defaults = tuple[int, int]


def lowered_gates(before: Gates, after: Gates, defaults: Defaults) -> Iterator[Lowered]:
    for key, old in before.items():
        title = f"stage `{old['name']}`"
        if (new := after.get(key)) is None:
            yield key, f"{title} was removed from the gates", ""
            continue
        for name in old["require"]:
            if name not in new["require"]:
                yield f"{key}/{name}", f"{title} no longer requires `{name}`", ""
        if ONLINE_AB.index(new["online_ab"]) < ONLINE_AB.index(old["online_ab"]):
            words = f"{title}: `online_ab` went from `{old['online_ab']}` to `{new['online_ab']}`"
            yield f"{key}/online_ab", words, new["online_ab"]
        for step in old["steps"]:
            yield from _lowered_step(key, step, new, defaults)


def _lowered_step(key: str, old: Step, stage: Stage, defaults: Defaults) -> Iterator[Lowered]:
    steps = [
        step
        for step in stage["steps"]
        if step["trials"] == old["trials"] or step_trials(step, defaults[1]) >= step_trials(old, defaults[0])
    ]
    lost = [
        rule
        for rule in old["rules"]
        if rule["level"] != "show" and not any(_covers(old, new, rule) and _has(new, rule) for new in steps)
    ]
    if not lost and any(_covers(old, new, None) for new in steps):
        return
    subject, title = f"{key}/{old['name']}", f"step `{old['name']}` of `{stage['name']}`"
    new = next((step for step in stage["steps"] if step["name"] == old["name"]), None)
    if new is None:
        rules = ", ".join(map(_written, lost))
        yield subject, f"{title} was removed from the gates" + f", with {rules}" * bool(rules), ""
        return
    was: Any = old
    now: Any = new
    words = [
        f"`{name}` went from {_shown(name, was[name])} to {_shown(name, now[name])}"
        for name in _SCOPE
        if was[name] != now[name]
    ]
    for rule in lost:
        if not _has(new, rule):
            heirs = [_written(other) for other in new["rules"] if _same_subject(rule, other)]
            words.append(f"{_written(rule)} {f'became {heirs[0]}' if heirs else 'was removed'}")
    rules_now = sorted(
        (r["kind"], r["judge"], r["k"], r["level"], r["bar"], r["inclusive"]) for r in new["rules"]
    )
    yield subject, f"{title}: {'; '.join(words)}", repr([rules_now, *(now[name] for name in _SCOPE)])


def _written(rule: Rule) -> str:
    return f"`{'metric' if rule['level'] == 'show' else rule['level'] + '_if'}: {rule['text']}`"


def _shown(name: str, value: Any) -> str:
    if value is None:
        return "unset"
    return (
        (", ".join(value) or ("all" if name == "cases" else "none"))
        if isinstance(value, list)
        else str(value)
    )


def _same_subject(a: Rule, b: Rule) -> bool:
    return (a["kind"], a["judge"], a["k"]) == (b["kind"], b["judge"], b["k"])


def _has(step: Step, rule: Rule) -> bool:
    return any(
        _same_subject(rule, other)
        and _LEVELS.index(other["level"]) >= _LEVELS.index(rule["level"])
        and (other["bar"], other["inclusive"]) >= (rule["bar"], rule["inclusive"])
        for other in step["rules"]
    )


def _covers(old: Step, new: Step, rule: Rule | None) -> bool:
    """Whether `new` looks at all that `old` does, for one rule or else for vetoes, alerts and reports."""
    # More cases make an event likelier, but they can dilute a rate.
    diluting = bool(rule and rule["kind"] in (*RATES, "real_drop"))
    wider = not new["cases"] or (bool(old["cases"]) and set(new["cases"]) >= set(old["cases"]))
    if old["cases"] != new["cases"] and (diluting or not wider or new["sample"]):
        return False
    if new["sample"] and new["sample"] < (old["sample"] or new["sample"] + 1):
        return False
    if rule is None:
        alerts = not old["alert"] or new["alert"]
        reports = not old["compare_to"] or (
            (old["compare_to"], old["checks"], old["judges"])
            == (new["compare_to"], new["checks"], new["judges"])
        )
        return bool(alerts and reports)
    if rule["kind"] in NEED_A_BASELINE and old["compare_to"] != new["compare_to"]:
        return False
    if rule["kind"] in ("judge", "any_critical_case_fails"):
        return True
    more_checks = not diluting and new["checks"] == ["all"]
    return old["judges"] == new["judges"] and (old["checks"] == new["checks"] or more_checks)
