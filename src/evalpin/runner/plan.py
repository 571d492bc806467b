"""Which cases a run covers, and who grades each."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.files.shapes import suggest
from evalpin.pins.suite import Suite
from evalpin.runner.checks import validator
from evalpin.suite.cases import Case, case_place
from evalpin.suite.layout import CASES

KINDS = ("group", "file", "tag", "id")
MAX_SHARDS = 10_000


class Assignment(NamedTuple):
    trials: int
    # The judges to ask, of those that apply to the case; None for all.
    judges: frozenset[str] | None = None


class Plan(NamedTuple):
    """What a run measures."""

    name: str = "run"
    trials: int | None = None
    # Groups, files, tags or ids; a case that matches any is run.
    pick: Sequence[str] = ()
    # In place of `pick` and `trials`: exactly these cases, each in its own way.
    assignments: Mapping[str, Assignment] | None = None
    stage: str | None = None
    # Keep the record out of the user's files.
    private: bool = False
    # (I, N): only the cases whose id falls in part I of N.
    shard: tuple[int, int] | None = None
    # An unfinished run's id, name or path, or `latest`: go on with it, under its own plan.
    resume: str | None = None


def read_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= MAX_SHARDS:
        raise EvalpinError(
            f"`{text}` is not a shard",
            hint=f"write I/N with I from 1 to N, such as 2/4; N is at most {MAX_SHARDS:,}",
        )
    return int(found[1]), int(found[2])


def shard_of(identifier: str, shards: int) -> int:
    """By its id alone, so that a case keeps its shard on every machine and as others come and go."""
    return int.from_bytes(sha256(identifier.encode()).digest()[:8]) % shards + 1


def selectors(identifier: str, path: str, group: str | None, tags: Iterable[str]) -> set[str]:
    """Every `kind:name` that picks a case."""
    inside = path.removeprefix(CASES + "/")
    files = {path, inside, posixpath.basename(path)}
    files |= {posixpath.splitext(name)[0] for name in files}
    return {
        f"id:{identifier}",
        *(f"file:{name}" for name in files),
        *(f"tag:{tag}" for tag in tags),
        *([f"group:{group}"] if group else []),
    }


def picked(known: Mapping[str, set[str]], pick: Sequence[str]) -> list[str]:
    """The ids that match any of `pick`, given each id's selectors. One that matches nothing is an error."""
    present = set().union(*known.values())
    wanted: set[str] = set()
    for word in pick:
        names = {word} if word.partition(":")[0] in KINDS and ":" in word else set()
        names |= {f"{kind}:{word}" for kind in KINDS}
        names |= {name.replace("\\", "/") for name in names if name.startswith("file:")}
        if not names & present and word != "all":
            raise EvalpinError(
                f"`{word}` is no group, file, tag or id of a case",
                hint=suggest(word.rpartition(":")[2], {name.partition(":")[2] for name in present}),
            )
        wanted |= names & present or present
    return [identifier for identifier, names in known.items() if not names.isdisjoint(wanted)]


def pick_cases(suite: Suite, pick: Sequence[str]) -> dict[str, Case]:
    cases = suite.cases
    if not pick:
        return cases
    known = {
        name: selectors(name, case.path, (notes := case.notes).get("group"), notes.get("tags", []))
        for name, case in cases.items()
    }
    return {name: cases[name] for name in picked(known, pick)}


def judges_of(listed: list[str] | None, existing: Iterable[str]) -> list[str]:
    """The judges that grade a case, given its `judges` field."""
    return [name for name in existing if listed is None or name in listed]


def require_runnable(suite: Suite, case: Case, grading: dict[str, object]) -> None:
    """Refuse, before any call is paid for, a case that could give no meaningful outcome."""

    def refuse(field: str, cause: str, hint: str | None) -> EvalpinError:
        return EvalpinError(
            f"{case_place(suite.layout, case.path, case.where, field)}: case `{case.id}`{cause}", hint
        )

    if case.given_json.startswith('{"fields"'):
        raise refuse(
            "", " has no input", 'add `input:`, or set `input = "FIELD"` under [cases] in evals/evalpin.toml'
        )
    checks = grading.get("checks")
    if not checks and not grading.get("judges", suite.layout.judges):
        raise refuse(
            "",
            " has no check and no judge, so nothing could fail it",
            "add `checks:` or a judge, or `skip: true`",
        )
    for check in checks if isinstance(checks, list) else ():
        schema = check.get("json_schema") or check.get("tool_args", {}).get("schema")
        try:
            if schema:
                validator(canonical(schema))
        except EvalpinError as error:
            raise refuse("checks", f": {error.message}", error.hint) from None
