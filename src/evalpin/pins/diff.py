"""Two suites, field by field."""

from collections import Counter
from typing import Any, NamedTuple

from evalpin.pins.digests import file_digests
from evalpin.pins.drift import Changes, changes
from evalpin.pins.suite import Suite, pinned_settings
from evalpin.suite.cases import Case

ABSENT: Any = ...


class FieldChange(NamedTuple):
    # For instance `checks[0].contains`. `before` or `after` is ABSENT where the field was added or removed.
    field: str
    before: Any
    after: Any


class PartDiff(NamedTuple):
    changes: Changes
    fields: dict[str, list[FieldChange]]
    # Old name to new, for those of the removed and added whose content is the same.
    renamed: dict[str, str]
    # The fields that changed in every case which both suites have.
    everywhere: list[str]


class SuiteDiff(NamedTuple):
    before: Suite
    after: Suite
    cases: PartDiff
    judges: PartDiff
    rubrics: PartDiff


def diff_suites(before: Suite, after: Suite) -> SuiteDiff:
    old, new = before.summary, after.summary
    judges = [{name: judge["pin"] for name, judge in side["judges"].items()} for side in (old, new)]
    judge_changes, rubric_changes = changes(*judges), changes(old["rubrics"], new["rubrics"])
    judge_fields = {
        name: field_changes(_judge(before, name), _judge(after, name)) for name in judge_changes.edited
    }
    rubric_fields = {
        name: [FieldChange("text", before.rubrics[name]["text"], after.rubrics[name]["text"])]
        for name in rubric_changes.edited
    }
    return SuiteDiff(
        before,
        after,
        _diff_cases(before, after),
        PartDiff(judge_changes, judge_fields, renames(judge_changes, *judges), []),
        PartDiff(rubric_changes, rubric_fields, renames(rubric_changes, old["rubrics"], new["rubrics"]), []),
    )


def renames(changed: Changes, before: dict[str, Any], after: dict[str, Any]) -> dict[str, str]:
    """Pairs of a removed and an added name whose content is equal, and no other's."""
    counts = Counter([before[name] for name in changed.removed] + [after[name] for name in changed.added])
    arrived = {after[name]: name for name in changed.added}
    return {
        name: arrived[before[name]]
        for name in changed.removed
        if before[name] in arrived and counts[before[name]] == 2
    }


def _diff_cases(before: Suite, after: Suite) -> PartDiff:
    same = {file.digest for file in before.index.files.values()} & {
        file.digest for file in after.index.files.values()
    }
    old, new = (
        side.index.cases(path for path, file in side.index.files.items() if file.digest not in same)
        for side in (before, after)
    )
    changed = changes(*({name: case.digests for name, case in side.items()} for side in (old, new)))
    renamed = renames(
        changed, *({name: case.digests[:2] for name, case in side.items()} for side in (old, new))
    )
    fields = {
        name: field_changes(case_fields(before, old[name]), case_fields(after, new[name]))
        for name in changed.edited
    }
    shared = after.summary["count"] - len(changed.added)
    counts = Counter(field for edits in fields.values() for field in {edit.field for edit in edits})
    return PartDiff(
        changed, fields, renamed, sorted(field for field, count in counts.items() if count == shared > 2)
    )


def case_fields(suite: Suite, case: Case) -> dict[str, Any]:
    """All that is pinned of a case, as one mapping."""
    given, grading = case.given, case.grading
    given.pop("fields", None)
    fields: dict[str, Any] = grading.pop("other", {}) | given | grading | case.notes
    if case.fixtures:
        digests = file_digests(suite.snapshot, case.fixtures.values())
        fields["fixtures"] = {name: digests[path][:12] for name, path in case.fixtures.items()}
    return fields


def _judge(suite: Suite, name: str) -> dict[str, Any]:
    judge = suite.layout.judges[name]
    digests = file_digests(suite.snapshot, judge.code.values())
    return pinned_settings(judge) | {
        "model": judge.settings.get("model"),
        "prompt": suite.prompts[name],
        "files": {file.lstrip("/"): digests[path][:12] for file, path in judge.code.items()},
    }


def field_changes(before: dict[str, Any], after: dict[str, Any]) -> list[FieldChange]:
    from evalpin.files.json_text import canonical

    found = []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name, ABSENT), after.get(name, ABSENT)
        if ABSENT in (old, new) or canonical(old) != canonical(new):
            nested = type(old) is type(new) and isinstance(old, dict | list) and name != "tags"
            found += (nested and _inside(name, old, new)) or [FieldChange(name, old, new)]
    return found


def _inside(name: str, before: Any, after: Any) -> list[FieldChange]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    found = []
    tree = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    for levels in tree.values():
        for level in levels:
            steps = (
                f"[{step}]" if isinstance(step, int) else f".{step}"
                for step in level.path(output_format="list")
            )
            old, new = (ABSENT if value is notpresent else value for value in (level.t1, level.t2))
            found.append(FieldChange(name + "".join(steps), old, new))
    return sorted(found, key=lambda change: change.field)
