"""Which field of a written case is which of evalpin's."""

from typing import Any

from evalpin.files.text import fold
from evalpin.suite.settings import CaseSettings

KNOWN = (
    "id",
    "input",
    "turns",
    "fixtures",
    "expectation",
    "checks",
    "judges",
    "skip",
    "tags",
    "critical",
    "trace_id",
    "description",
    "known_failure",
)
# Taken, in this order, where the field itself is absent. Part of the digest scheme.
_ALSO_CALLED = {
    "id": ("name",),
    "input": ("inputs",),
    "expectation": ("expected", "expected_output", "target"),
}
# For one set of written names: each known field's path in the row, and the names left over.
Plan = tuple[list[tuple[str, str, list[str]]], list[str]]


class FieldError(Exception):
    """A fault in one case; the reader adds the file and line."""

    def __init__(self, field: str, cause: str, hint: str) -> None:
        self.field, self.cause, self.hint = field, cause, hint


class Fields:
    def __init__(self, settings: CaseSettings) -> None:
        self.settings = settings
        self.list_key = settings.get("list", "")
        self._extra = {fold(name) for name in settings.get("extra", [])}
        mapped: dict[str, Any] = dict(settings)
        self._names = {
            field: [*([mapped[field]] if field in mapped else []), field, *_ALSO_CALLED.get(field, ())]
            for field in KNOWN
        }
        self.columns = {fold(name) for names in self._names.values() for name in names}
        self._plans: dict[tuple[str, ...], Plan] = {}

    def has(self, row: dict[str, Any], *fields: str) -> bool:
        written = {fold(name) for name in row}
        return any(
            not written.isdisjoint((fold(name), fold(name.partition(".")[0])))
            for field in fields
            for name in self._names[field]
        )

    def split(self, row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """A row's known fields under evalpin's names, without empty ones, and the rest as written."""
        names = tuple(row)
        taken, left = self._plans.get(names) or self._plans.setdefault(names, self._plan(names))
        known, other = {}, {name: row[name] for name in left} if left else {}
        for field, name, deeper in taken:
            value = row[name]
            if deeper:
                for step in deeper:
                    value = value.get(step) if isinstance(value, dict) else None
                if name in other:
                    other[name] = _without(other[name], deeper)
            if value is not None:
                known[field] = value
        return known, other

    def _plan(self, names: tuple[str, ...]) -> Plan:
        written: dict[str, str] = {}
        for name in names:
            if written.setdefault(fold(name), name) != name and fold(name) in self.columns:
                raise FieldError(
                    name, f"`{name}` and `{written[fold(name)]}` are one field", "remove one of them"
                )
        claimed = {fold(names[0]) for field, names in self._names.items() if field in self.settings}
        taken: list[tuple[str, str, list[str]]] = []
        for field, candidates in self._names.items():
            for rank, candidate in enumerate(candidates):
                top, *deeper = [candidate] if fold(candidate) in written else candidate.split(".")
                free = fold(top) not in self._extra | claimed or (rank == 0 and field in self.settings)
                if fold(top) in written and free:
                    taken.append((field, written[fold(top)], deeper))
                    break
        whole = {name for _, name, deeper in taken if not deeper}
        left = [name for name in names if name not in whole]
        absent = [field for field in KNOWN[1:] if all(field != found for found, _, _ in taken)]
        for name in left:
            meant = next((field for field in absent if _one_slip(fold(name), field)), None)
            if meant and fold(name) not in self._extra | self.columns:
                raise FieldError(
                    name,
                    f"`{name}` looks like a misspelt `{meant}`",
                    f'write `{meant}`, or set `extra = ["{name}"]` under [cases] in evals/evalpin.toml to keep it',
                )
        return taken, left


def _without(value: Any, steps: list[str]) -> Any:
    if not isinstance(value, dict) or steps[0] not in value:
        return value
    rest = {key: item for key, item in value.items() if key != steps[0]}
    return rest | {steps[0]: _without(value[steps[0]], steps[1:])} if steps[1:] else rest


def _one_slip(typed: str, meant: str) -> bool:
    """Whether one letter dropped, added, replaced or swapped turns `meant` into `typed`."""
    at = next(
        (at for at, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b),
        min(len(typed), len(meant)),
    )
    a, b = typed[at:], meant[at:]
    return a[1:] == b or a == b[1:] or a[1:] == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
