"""One case in old versions of its file, at a cost that does not grow with the file's other cases."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.git.project import Project
from evalpin.git.stored import Commit
from evalpin.suite.case_parser import parse_cases
from evalpin.suite.cases import Parsed
from evalpin.suite.settings import CONFIG, CaseSettings, parse_config

# Comments, at most one key, and the dash of the first case.
_YAML_HEAD = re.compile(r"(?:(?: *(?:#.*)?|---)\n)*(?:[\w-]+: *(?:#.*)?\n(?: *(?:#.*)?\n)*)?(?=( *)- )").match
_MOST_MENTIONS = 20


class Sighting(NamedTuple):
    """A case as one commit has it. Paths start at the repository's top."""

    id: str
    path: str
    blob: str
    settings: CaseSettings
    # Without the group, which goes with the path.
    fields: dict[str, Any]

    @property
    def needle(self) -> str:
        """Text that a file with this case very likely holds."""
        if not re.fullmatch("[0-9a-f]{12}", self.id):
            return self.id
        # The id may be the hash of the input, which no file spells out.
        given = canonical(self.fields.get("input", self.fields.get("turns")))
        return str(max(re.findall(r"(?<![\\\w])\w[\w ]{0,40}\b", given), key=len, default=self.id))


def fields_of(case: Parsed) -> dict[str, Any]:
    given, grading, notes = map(json.loads, case[2:5])
    given.pop("fields", None)
    fields: dict[str, Any] = grading.pop("other", {}) | given | grading | notes
    return fields | ({"fixtures": sorted(case[5])} if case[5] else {})


def mentions(text: str, needle: str) -> list[int]:
    """Where `needle` stands as a word of its own; it stops counting where there are too many."""
    found: list[int] = []
    at = text.find(needle)
    while at >= 0 and len(found) <= _MOST_MENTIONS:
        end = at + len(needle)
        if not (text[at - 1 : at].isalnum() or text[end : end + 1].isalnum()):
            found.append(at)
        at = text.find(needle, end)
    return found


def narrowed(text: str, path: str, needle: str) -> str | None:
    """The file with only the cases that mention `needle`, where its layout makes that safe."""
    suffix = path.rpartition(".")[2].lower()
    if suffix == "jsonl" and text.startswith("{"):
        head, marker = "", "\n"
    elif suffix in ("yaml", "yml") and (start := _YAML_HEAD(text)):
        head, marker = start[0], f"\n{start[1]}- "
        if re.compile(rf"\n(?!{start[1]}(?:- | )| *(?:#|\n|\Z))").search(text, start.end()):
            return None
    else:
        return None
    body = "\n" + text[len(head) :]
    places = mentions(body, needle)
    if len(places) > _MOST_MENTIONS:
        return None
    starts = sorted({body.rfind(marker, 0, at) + 1 for at in places})
    return head + "".join(body[at : body.find(marker, at) + 1 or None] for at in starts)


class OldFiles:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._settings: dict[str, CaseSettings | None] = {"": None}
        self._narrow: dict[tuple[str, str, str], dict[str, dict[str, Any]]] = {}

    def text(self, blob: str, path: str) -> str:
        return _Blob(self.project, blob, path).text(path)

    def content(self, blob: str, path: str) -> bytes:
        return _Blob(self.project, blob, path).read(path)

    def settings(self, blob: str) -> CaseSettings | None:
        """How this version of evalpin.toml reads cases; None if it cannot say."""
        if blob not in self._settings:
            self._settings[blob] = None
            with suppress(EvalpinError):
                self._settings[blob] = parse_config(self.text(blob, CONFIG), CONFIG).get("cases", {})
        return self._settings[blob]

    def cases(self, text: str, path: str, settings: CaseSettings) -> dict[str, dict[str, Any]]:
        return {case[0]: fields_of(case) for case in parse_cases(text, path, "", settings)}

    def find(self, like: Sighting, path: str, blob: str, settings: CaseSettings) -> Sighting | None:
        """The case in this file. Raises if the file mentions it and cannot be read."""
        text = self.text(blob, path)
        if part := narrowed(text, path, like.needle):
            key = part, path, repr(settings)
            if key not in self._narrow:
                self._narrow[key] = {}
                with suppress(EvalpinError):
                    self._narrow[key] = self.cases(part, path, settings)
            if like.id in self._narrow[key]:
                return Sighting(like.id, path, blob, settings, self._narrow[key][like.id])
        try:
            found = [case for case in parse_cases(text, path, "", settings) if case[0] == like.id]
        except EvalpinError:
            if mentions(text, like.needle):
                raise
            return None
        return Sighting(like.id, path, blob, settings, fields_of(found[0])) if found else None


class _Blob(Commit):
    """One stored file, read as any snapshot's: within the size limit, and through Git LFS."""

    def __init__(self, project: Project, blob: str, path: str) -> None:
        super().__init__(project, blob, "an old commit")
        self._keys[path] = blob
