"""A case in canonical form: all that is pinned, and all that agents and graders are handed."""

import json
from typing import Any, NamedTuple

from evalpin.suite.layout import Layout

# What `parse_cases` gives for a case: id, place, the three canonical parts, the fixtures and judges that it
# names, and whether it has a trace_id.
Parsed = tuple[str, Any, str, str, str, list[str], list[str], bool]


class Digests(NamedTuple):
    input: str
    grading: str
    notes: str


class Case(NamedTuple):
    id: str
    path: str
    where: Any
    given_json: str
    grading_json: str
    notes_json: str
    # Each fixture that it gets: its name and its path.
    fixtures: dict[str, str]
    digests: Digests

    @property
    def given(self) -> dict[str, Any]:
        """`input` or `turns`; `fields` for a case whose input evalpin cannot tell."""
        return dict(json.loads(self.given_json))

    @property
    def grading(self) -> dict[str, Any]:
        """`expectation`, `checks`, `judges`, `skip`, `other` (unknown fields), `beside` (its list's neighbours)."""
        return dict(json.loads(self.grading_json))

    @property
    def notes(self) -> dict[str, Any]:
        """`group`, `tags`, `critical`, `trace_id`, `description`, `known_failure`."""
        return dict(json.loads(self.notes_json))


def case_place(layout: Layout, path: str, where: Any, *trail: str | int) -> str:
    """`path:line` of a case, or of a field in it."""
    from evalpin.suite.case_files import place

    return place(layout.snapshot.text(path), path, where, trail)


def file_keys(layout: Layout, kind: str, paths: list[str]) -> dict[str, str]:
    """For each case file, a cache key that covers all that its cases depend on."""
    from hashlib import sha256

    settings = sha256(repr(sorted(layout.config.get("cases", {}).items())).encode()).hexdigest()[:32]
    return {
        path: f"{kind}:{key}:{settings}:{path[-4:]!a}:{layout.case_files[path]!a}"
        for path, key in layout.snapshot.keys(paths).items()
    }


def parse_file(layout: Layout, path: str) -> list[Parsed]:
    from evalpin.suite.case_parser import parse_cases

    return parse_cases(
        layout.snapshot.text(path), path, layout.case_files[path], layout.config.get("cases", {})
    )
