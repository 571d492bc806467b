"""Following one case back through the commits, as `git blame` follows a line."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from evalpin.analysis.origin_files import OldFiles, Sighting, mentions
from evalpin.errors import EvalpinError, Undecided
from evalpin.files.json_text import canonical
from evalpin.git.commits import Edge, Touched, ancestry, cut_off, describe, touched
from evalpin.git.project import Project
from evalpin.pins.diff import ABSENT, field_changes
from evalpin.pins.digests import canonical_bytes
from evalpin.suite.layout import CASE_SUFFIXES
from evalpin.suite.settings import CONFIG, CaseSettings

# An `Event`, as the cache holds it.
Plain = tuple[Any, ...]
_FIRST_BATCH, _LARGEST_BATCH = 256, 16_384


def _same(a: Any, b: Any) -> bool:
    return a is b or (a is not ABSENT and b is not ABSENT and canonical(a) == canonical(b))


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """A file that does not parse holds no case. One that a partial clone cannot fetch may hold any."""
    try:
        yield
    except Undecided:
        raise
    except EvalpinError:
        pass


class Walk:
    def __init__(self, project: Project, head: str, roots: list[str], fixtures: list[str]) -> None:
        """`roots` are where cases are kept and `fixtures` the files that this one gets, from the project's root."""
        self.project, self.repository, self.files = project, project.repository, OldFiles(project)
        self.config = project.prefix + CONFIG
        self.roots = [project.prefix + root or "." for root in roots]
        self.fixtures = {project.prefix + path for path in fixtures}
        self.graph = ancestry(self.repository, head)
        self._order = list(self.graph)
        self._place = {sha: at for at, sha in enumerate(self._order)}
        self._boundary = set(cut_off(self.repository))
        self._touched: dict[str, dict[Edge, Touched]] = {}
        self._events: dict[str, list[Plain]] = {}

    def events(self, head: str, name: str, seen: Sighting | None, settings: CaseSettings) -> list[Plain]:
        """Oldest first. `seen` is the case at `head`, if it is there."""
        pending = {head: seen} if seen else self._before_removal(head, Sighting(name, "", "", settings, {}))
        for sha in self._order:
            if sha in pending:
                for parent, earlier in self._step(sha, pending.pop(sha)).items():
                    pending.setdefault(parent, earlier)
        return [event for sha in reversed(self._order) for event in self._events.get(sha, ())]

    def _note(self, sha: str, kind: str, path: str, was: str = "", fields: list[Any] | None = None) -> None:
        shown = [posixpath.relpath(f"/{each}", f"/{self.project.prefix}") for each in (path, was)]
        was = shown[1] if kind == "moved" else was
        event = kind, describe(self.repository, sha).plain(), shown[0], was, fields or []
        self._events.setdefault(sha, []).append(event)

    def _changes(self, edge: Edge, path: str) -> Touched:
        """Of the files that the case at `path` depends on. Git is asked for many commits at once."""
        known = self._touched.setdefault(path, {})
        if edge not in known:
            start = self._place[edge[0]]
            batch = self._order[start : start + min(max(_FIRST_BATCH, 3 * len(known)), _LARGEST_BATCH)]
            edges = [(sha, parent) for sha in batch for parent in self.graph[sha]]
            folders = {path.rpartition("/fixtures/")[0] + "/fixtures" for path in self.fixtures}
            known |= touched(self.repository, edges, [path, self.config, *folders])
        return known[edge]

    def _step(self, sha: str, case: Sighting) -> dict[str, Sighting]:
        """Note what this commit did to the case, and give the parents to look at next."""
        if sha in self._boundary:
            self._note(sha, "present", case.path)
            return {}
        sides: dict[str, Sighting] = {}
        edits: list[set[str]] = []
        for parent in self.graph[sha]:
            changed = self._changes((sha, parent), case.path)
            if earlier := self._in_parent((sha, parent), case, changed):
                sides[parent] = earlier
                edits.append(self._edits(earlier, case, changed))
                if not edits[-1] and (earlier.id, earlier.path) == (case.id, case.path):
                    return {parent: earlier}
        if not sides:
            self._note(sha, "added", case.path)
            return self._before_removal(sha, case) if self.graph[sha] else {}
        first = next(iter(sides.values()))
        if all(side.id != case.id for side in sides.values()):
            self._note(sha, "renamed", case.path, first.id)
        if all(side.path != case.path for side in sides.values()):
            self._note(sha, "moved", case.path, first.path)
        # What a merge took from one of its parents was that parent's edit.
        if own := set.intersection(*edits):
            old, new = (
                {name: side.fields[name] for name in own & side.fields.keys()} for side in (first, case)
            )
            fields = [tuple(change) for change in field_changes(old, new)]
            fields += [
                (f"fixture {path.rpartition('/fixtures/')[2]}", ABSENT, ABSENT)
                for path in sorted(own & self.fixtures)
            ]
            self._note(sha, "edited", case.path, fields=fields)
        return sides

    def _edits(self, old: Sighting, new: Sighting, changed: Touched) -> set[str]:
        """The names of the fields, and the paths of the fixtures, that differ."""
        found = {
            name
            for name in (old.fields.keys() | new.fields.keys() if old.fields is not new.fields else ())
            if not _same(old.fields.get(name, ABSENT), new.fields.get(name, ABSENT))
        }
        for path in self.fixtures.intersection(changed):
            if all(changed[path]):
                try:
                    before, after = (
                        canonical_bytes(self.files.content(blob, path)) for blob in changed[path]
                    )
                except EvalpinError:
                    before, after = (blob.encode() for blob in changed[path])
                found |= {path} if before != after else set()
        return found

    def _settings(self, case: Sighting, changed: Touched) -> list[CaseSettings]:
        """The parent's way of reading cases, then the child's: a file is often older than its mapping."""
        then = self.files.settings(changed[self.config][0]) if self.config in changed else None
        return [case.settings] if then is None or then == case.settings else [then, case.settings]

    def _in_parent(self, edge: Edge, case: Sighting, changed: Touched) -> Sighting | None:
        ways = self._settings(case, changed)
        if case.path not in changed and len(ways) == 1:
            return case
        blob, unreadable = changed.get(case.path, (case.blob,))[0], False
        for settings in ways if blob else ():
            try:
                if found := self.files.find(case, case.path, blob, settings):
                    return found
            except Undecided:
                raise
            except EvalpinError:
                unreadable = True
        everything = touched(self.repository, [edge], ["."])[edge]
        if found := self._elsewhere(case, everything, ways) or self._renamed(case, blob, ways[0]):
            return found
        if unreadable:
            if edge[1] not in self._events:
                self._note(edge[1], "unreadable", case.path)
            return case._replace(blob=blob)
        return None

    def _holders(self, case: Sighting, changed: Touched, ways: list[CaseSettings]) -> Iterator[Sighting]:
        """The case in the old version of each changed file that has since lost it."""
        for path, (old, new) in changed.items():
            if (
                not old
                or not path.lower().endswith(CASE_SUFFIXES)
                or "/fixtures/" in path
                or "evals/runs/" in path
            ):
                continue
            for settings in ways:
                with _unless_unreadable():
                    text = self.files.text(old, path)
                    if case.needle.isascii() and case.fields and not mentions(text, case.needle):
                        break
                    if found := self.files.find(case, path, old, settings):
                        if not (new and self.files.find(case, path, new, ways[-1])):
                            yield found
                        break

    def _elsewhere(self, case: Sighting, changed: Touched, ways: list[CaseSettings]) -> Sighting | None:
        others = {path: blobs for path, blobs in changed.items() if path != case.path}
        cases = f"{self.project.prefix}evals/cases/"
        for found in self._holders(case, others, ways):
            # Outside the suite, an equal id may be another project's.
            if found.path.startswith((cases, *self.roots[1:])) or self._asks_the_same(
                found.fields, case.fields
            ):
                return found
        return None

    @staticmethod
    def _asks_the_same(old: dict[str, Any], new: dict[str, Any]) -> bool:
        asked: list[str] = [name for name in ("input", "turns") if name in new] or list(new)
        return all(_same(old.get(name, ABSENT), new[name]) for name in asked)

    def _renamed(self, case: Sighting, blob: str, settings: CaseSettings) -> Sighting | None:
        """The one case that left the file as this one came, with the same input."""
        with _unless_unreadable():
            before = self.files.cases(self.files.text(blob, case.path), case.path, settings) if blob else {}
            alike = [name for name, fields in before.items() if self._asks_the_same(fields, case.fields)]
            if alike:
                after = self.files.cases(self.files.text(case.blob, case.path), case.path, case.settings)
                if len(gone := [name for name in alike if name not in after]) == 1:
                    return Sighting(gone[0], case.path, blob, settings, before[gone[0]])
        return None

    def _before_removal(self, start: str, case: Sighting) -> dict[str, Sighting]:
        """Note the last commit up to `start` that removed the case, and give its parent."""
        options = ("--format=%H", "--no-patch", "--no-show-signature", "--no-renames", "--no-textconv")
        places = [f"{self.project.prefix}evals/cases", *self.roots[1:], *filter(None, [case.path])]
        shas = self.repository.text("log", *options, f"-S{case.needle}", start, "--", *places).split()
        edges = [
            (sha, self.graph[sha][0]) for sha in shas if self.graph[sha] and (sha != start or not case.path)
        ]
        for (sha, parent), changed in touched(self.repository, edges, [*places, self.config]).items():
            for found in self._holders(case, changed, self._settings(case, changed)):
                self._note(sha, "removed", found.path)
                return {parent: found}
        return {}
