"""Sign-offs: a stored format. Each is a file of its own, so branches that add some never conflict."""

import os
import re
import time
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Digest, check, check_format, limits
from evalpin.git.ignored import ignore_rules
from evalpin.git.project import Project
from evalpin.git.repository import run_git
from evalpin.git.snapshot import Snapshot

SIGNOFFS = "evals/signoffs"
SIGNOFF_FORMAT = 1
Kind = Literal["weakening", "rubric", "report"]


class Signed(TypedDict):
    # For the reader; only the digests decide.
    what: str
    # Of the weakening, the rubric's name and text, or the report's content.
    digest: Digest
    # For a report: of the nightly's pins and outcomes, and the release that it was compared with.
    evidence: NotRequired[Digest]
    rubric: NotRequired[str]


class Signoff(TypedDict):
    format: Literal[1]
    kind: Kind
    by: Annotated[str, limits(min_length=1)]
    date: Annotated[str, limits(pattern=r"^\d{4}-\d\d-\d\d$")]
    reason: NotRequired[str]
    signed: list[Signed]


def parse_signoff(text: str, path: str) -> Signoff:
    from evalpin.files.json_text import parse_json

    def where(trail: tuple[str | int, ...]) -> str:
        from evalpin.files.yaml_text import line_of

        return f"{path}:{line_of(text, (0, *trail))}"

    try:
        data = parse_json(text, path)
        check_format(data, SIGNOFF_FORMAT, path)
        return check(Signoff, data, where)
    except EvalpinError as error:
        hint = f"restore it with `git checkout -- {path}`, or delete it and run `evalpin approve` again"
        raise EvalpinError(error.message, error.hint if "is newer than" in error.message else hint) from None


def load_signoffs(snapshot: Snapshot, kind: Kind) -> dict[str, Signoff]:
    """By path."""
    paths = [path for path in snapshot.paths(f"{SIGNOFFS}/{kind}") if path.endswith(".json")]
    keys = {path: f"signoff:{key}" for path, key in snapshot.keys(paths).items()}
    found = snapshot.project.cache.memo_each(
        keys, lambda new: (parse_signoff(snapshot.text(path), path) for path in new)
    )
    return {path: signoff for path, signoff in found.items() if signoff["kind"] == kind}


def write_signoff(project: Project, kind: Kind, by: str, signed: list[Signed], reason: str | None) -> Path:
    import json

    from evalpin.files.write import write_whole

    date = time.strftime("%Y-%m-%d", time.gmtime())
    signoff: Signoff = {"format": 1, "kind": kind, "by": by, "date": date, "signed": signed}
    if reason:
        signoff["reason"] = reason
    name = f"{SIGNOFFS}/{kind}/{date}-{os.urandom(4).hex()}.json"
    path = project.inside(name)
    if rule := ignore_rules(project, [name]).get(name):
        raise EvalpinError(
            f"git ignores {name}, so no gate would see the sign-off", hint=f"narrow the rule at {rule}"
        )
    write_whole(path, json.dumps(signoff, indent=1) + "\n")
    return path


def git_identity(project: Project) -> list[str]:
    """The user's name and address, as far as git knows them."""
    found = (run_git(project.root, "config", key).stdout for key in ("user.name", "user.email"))
    return [text for value in found if (text := value.decode(errors="replace").strip())]


def owners_in(text: str) -> list[str]:
    """`@ana, @bo` and `[ana, bo]` name two owners; `Ana Lima` names one."""
    return [name for part in re.split(r",|\s(?=@)", text) if (name := part.strip(" \t[]\"'"))]


def is_owner(by: str, owner: str) -> bool:
    def spellings(name: str) -> set[str]:
        return {part.strip().lstrip("@").casefold() for part in re.split("[<>]", name)} - {""}

    return any(spellings(by) & spellings(name) for name in [owner, *owners_in(owner)])
