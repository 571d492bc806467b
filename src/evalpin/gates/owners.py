"""Rubrics that were edited and wait for their owner."""

from collections.abc import Iterator
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.text import decode
from evalpin.gates.signoffs import is_owner, load_signoffs, owners_in
from evalpin.pins.digests import digest
from evalpin.pins.drift import Problem
from evalpin.pins.suite import Suite
from evalpin.suite.graders import Rubric, parse_rubric


class Unsigned(NamedTuple):
    rubric: str
    path: str
    owner: str
    # What a sign-off of today's text holds.
    digest: str

    def problem(self, base: str | None) -> Problem:
        from shlex import quote

        command = f"evalpin approve rubric {quote(self.rubric)} --by {quote(owners_in(self.owner)[0])}"
        return Problem(
            "unsigned_rubric",
            f"{self.path}: rubric `{self.rubric}` was edited, and its owner {self.owner} has not approved it",
            f"have the owner run `{command}{f' --base {quote(base)}' if base else ''}`, and commit the sign-off",
        )


def _rubric(suite: Suite, name: str) -> Rubric | None:
    path = suite.layout.rubrics.get(name)
    return suite.snapshot.parsed(path, parse_rubric) if path else None


def unsigned_rubrics(suite: Suite, base: Suite | None = None) -> list[Unsigned]:
    """The owner that counts is the one from before the edit. A rubric's first text needs no sign-off."""
    found = []
    for name, path in suite.layout.rubrics.items():
        now, before = _rubric(suite, name), base and _rubric(base, name)
        assert now
        edited = before and before["owner"] and before["text"] != now["text"]
        if not (edited or now["owner"]):
            continue
        wanted = digest(f"{name}\0{now['text']}")
        signed = [
            (signoff["by"], item["digest"])
            for signoff in load_signoffs(suite.snapshot, "rubric").values()
            for item in signoff["signed"]
            if item.get("rubric") == name
        ]
        signers = [by for by, text in signed if text == wanted]
        if before and edited:
            owners = [before["owner"]]
        elif any(is_owner(by, now["owner"] or "") for by in signers):
            continue
        else:
            earlier = _earlier_owner(suite, path, now["text"])
            # A shallow clone has no earlier text; the sign-off of another one shows that there was an edit.
            if not earlier and (signers or not signed):
                continue
            owners = [now["owner"], earlier]
        if not any(is_owner(by, owner) for by in signers for owner in owners if owner):
            found.append(Unsigned(name, path, owners[0] or "", wanted))
    return found


def _earlier_owner(suite: Suite, path: str, text: str) -> str | None:
    """The owner of the last committed version of this rubric that had another text."""
    project = suite.project
    repository, place = project.repository, project.prefix + path
    head = repository.find("HEAD")

    def versions() -> Iterator[Rubric]:
        for commit in repository.text("rev-list", str(head), "--", place).split():
            try:
                yield parse_rubric(decode(repository.read(f"{commit}:{place}") or b"", path), path)
            except EvalpinError:
                continue

    def search() -> str | None:
        return next((old["owner"] for old in versions() if old["text"] != text), None)

    key = f"owner:{head}:{repository.shallow}:{place!a}:{digest(text)}"
    return project.cache.memo(key, search) if head else None
