"""The digests of every case, and the checks that span case files."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.pins.digests import CASE_DIGITS, file_digests, roll_up, roll_up_lines
from evalpin.suite.cases import Case, Digests, case_place, file_keys, parse_file
from evalpin.suite.layout import SHARED, Layout

# A line is a case's id, a NUL, its three digests and a line feed.
_TAIL = 3 * CASE_DIGITS + 2


class FileIndex(NamedTuple):
    """What the pins need of one case file. It depends on no other file."""

    lines: list[str]
    digest: str
    # By position: the fixtures that a case lists. By name: the first case that lists a judge.
    fixtures: dict[int, list[str]]
    judges: dict[str, int]
    untraced: list[int]


def line_id(line: str) -> str:
    return line[:-_TAIL]


def line_digests(line: str) -> Digests:
    start = 1 - _TAIL
    return Digests(
        line[start : start + CASE_DIGITS],
        line[start + CASE_DIGITS : -CASE_DIGITS - 1],
        line[-CASE_DIGITS - 1 : -1],
    )


class CaseIndex:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        keys = file_keys(layout, "index", list(layout.case_files))
        found: dict[str, Any] = layout.snapshot.project.cache.memo_each(keys, self._index)
        self.files = {path: FileIndex(*entry) for path, entry in found.items()}
        # For each file with fixtures, what each of its cases gets.
        self.fixtures: dict[str, list[dict[str, str]]] = {}
        if layout.fixtures or any(file.fixtures for file in self.files.values()):
            self._attach_fixtures()

    def _index(self, paths: list[str]) -> Iterator[tuple[Any, ...]]:
        from evalpin.pins.indexer import index_files

        return index_files(self.layout, paths)

    def place(self, path: str, at: int, *trail: str) -> str:
        return case_place(self.layout, path, parse_file(self.layout, path)[at][1], *trail)

    def _listed(self, path: str, at: int, names: list[str]) -> dict[str, str]:
        available = self._available[self.layout.case_files[path]]
        found: dict[str, str] = {}
        for name in names:
            inside = (
                [name] if name in available else [each for each in available if each.startswith(name + "/")]
            )
            if not inside:
                raise EvalpinError(
                    f"{self.place(path, at, 'fixtures')}: there is no fixture `{name}`",
                    hint=f"add it to a fixtures/ folder of the case's group; {suggest(name, available)}",
                )
            found |= {each: available[each] for each in inside}
        return found

    @cached_property
    def _available(self) -> dict[str, dict[str, str]]:
        fixtures = self.layout.fixtures
        return {
            group: fixtures.get(SHARED, {}) | fixtures.get(group, {})
            for group in set(self.layout.case_files.values())
        }

    def _attach_fixtures(self) -> None:
        listed = {
            (path, at): self._listed(path, at, names)
            for path, file in self.files.items()
            for at, names in file.fixtures.items()
        }
        claimed = {path for own in listed.values() for path in own.values()}
        common = {
            group: {name: path for name, path in available.items() if path not in claimed}
            for group, available in self._available.items()
        }
        digests = file_digests(
            self.layout.snapshot, [path for group in self.layout.fixtures.values() for path in group.values()]
        )

        def rolled(fixtures: dict[str, str]) -> str:
            return roll_up("fixtures", {name: digests[path] for name, path in fixtures.items()})

        common_digests = {group: rolled(fixtures) for group, fixtures in common.items()}
        for path, file in self.files.items():
            group = self.layout.case_files[path]
            if not common[group] and not file.fixtures:
                continue
            self.fixtures[path], lines = [], []
            for at, line in enumerate(file.lines):
                own = listed.get((path, at))
                fixtures = common[group] | own if own else common[group]
                if fixtures:
                    given, grading, notes = line_digests(line)
                    parts = {"given": given, "fixtures": rolled(fixtures) if own else common_digests[group]}
                    line = f"{line_id(line)}\0{roll_up('input', parts)[:CASE_DIGITS]}{grading}{notes}\n"
                lines.append(line)
                self.fixtures[path].append(fixtures)
            self.files[path] = file._replace(lines=lines, digest=roll_up_lines("cases", lines))

    def pin(self) -> str:
        """The cases' pin, once no id is used twice and every judge that a case names exists."""
        lines = [line for file in self.files.values() for line in file.lines]
        if len({line[:-_TAIL] for line in lines}) < len(lines):
            self._refuse_duplicate()
        for path, file in self.files.items():
            for judge, at in file.judges.items():
                if judge not in self.layout.judges:
                    raise EvalpinError(
                        f"{self.place(path, at, 'judges')}: there is no judge `{judge}`",
                        hint=f"add evals/judges/{judge}/, or correct the name: {suggest(judge, self.layout.judges)}",
                    )
        return roll_up_lines("cases", lines)

    def _refuse_duplicate(self) -> None:
        seen: dict[str, tuple[str, int]] = {}
        for path, file in self.files.items():
            for at, line in enumerate(file.lines):
                first = seen.setdefault(line_id(line), (path, at))
                if first != (path, at):
                    unnamed = line.startswith(line_digests(line).input[:12] + "\0")
                    cause = (
                        "a case with no id and the same input is"
                        if unnamed
                        else f"case id `{line_id(line)}` is"
                    )
                    raise EvalpinError(
                        f"{self.place(path, at, 'id')}: {cause} already used in {self.place(*first, 'id')}",
                        hint=f"{'give each an id' if unnamed else 'rename one of them'}, then run `evalpin lock`",
                    )

    def digests(self, paths: Iterable[str] | None = None) -> dict[str, Digests]:
        """The digests of each case in these files, or in all."""
        files = self.files.values() if paths is None else [self.files[path] for path in paths]
        return {line_id(line): line_digests(line) for file in files for line in file.lines}

    def cases(self, paths: Iterable[str] | None = None) -> dict[str, Case]:
        """The cases of these files, or of all, in full."""
        layout, wanted = self.layout, list(self.files if paths is None else paths)
        # JSON and CSV parse about as fast as the cache reads.
        keys = file_keys(layout, "cases", [path for path in wanted if path.lower().endswith("ml")])
        known: dict[str, Any] = layout.snapshot.project.cache.memo_each(
            keys, lambda new: (parse_file(layout, path) for path in new)
        )
        found = {}
        for path in wanted:
            fixtures, lines = self.fixtures.get(path), self.files[path].lines
            for at, parsed in enumerate(known.pop(path, None) or parse_file(layout, path)):
                identifier, where, given, grading, notes = parsed[:5]
                own = fixtures[at] if fixtures else _NO_FIXTURES
                found[identifier] = Case(
                    identifier, path, where, given, grading, notes, own, line_digests(lines[at])
                )
        return found


_NO_FIXTURES: dict[str, str] = {}
