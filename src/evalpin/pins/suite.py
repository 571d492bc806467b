"""A snapshot's suite with its pins. Parts load when first asked for, so a warm `verify` parses nothing."""

from functools import cached_property
from typing import TYPE_CHECKING, TypedDict

from evalpin.files.shapes import Digest
from evalpin.git.snapshot import Snapshot
from evalpin.pins.digests import digest, file_digests, roll_up
from evalpin.suite.cases import Case
from evalpin.suite.graders import Rubric, load_prompt, load_rubrics
from evalpin.suite.layout import JudgeFiles, Layout

if TYPE_CHECKING:
    from evalpin.pins.case_index import CaseIndex

# Cases that were there before evalpin and need no trace_id, an id a line.
UNTRACED = "evals/untraced.txt"
# Settings of a judge that change no verdict, or are pinned through what they point at.
_NOT_PINNED = ("calibration", "critical", "timeout", "api_key_env", "price", "paths", "prompt", "model")


class SuitePins(TypedDict):
    suite: Digest
    cases: Digest
    judges: Digest
    rubrics: Digest


class JudgePin(TypedDict):
    pin: str
    # The digests of `prompt`, `model`, `settings` and `code`, which the pin rolls up.
    parts: dict[str, str]


class Summary(TypedDict):
    pins: SuitePins
    count: int
    judges: dict[str, JudgePin]
    rubrics: dict[str, str]
    # How many cases lack a required trace_id, and the id and place of the first few.
    untraced: tuple[int, list[tuple[str, str]]]


class Suite:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.project = snapshot.project
        self.layout = Layout(snapshot)
        self.config = self.layout.config

    @cached_property
    def summary(self) -> Summary:
        paths = [*self.layout.paths, *self.snapshot.paths(UNTRACED)]
        return self.project.cache.memo(f"suite:{self.snapshot.fingerprint(paths)}", self._summarise)

    @property
    def pins(self) -> SuitePins:
        return self.summary["pins"]

    @property
    def trials(self) -> int:
        """For each case, unless a command or a gate says otherwise."""
        return self.config.get("run", {}).get("trials", 1)

    @cached_property
    def index(self) -> "CaseIndex":
        from evalpin.pins.case_index import CaseIndex

        return CaseIndex(self.layout)

    @cached_property
    def cases(self) -> dict[str, Case]:
        _ = self.summary  # Refuses repeated ids, which a dict would hide.
        return self.index.cases()

    @cached_property
    def rubrics(self) -> dict[str, Rubric]:
        return load_rubrics(self.layout)

    @cached_property
    def prompts(self) -> dict[str, str | None]:
        return {name: load_prompt(self.layout, judge) for name, judge in self.layout.judges.items()}

    def _summarise(self) -> Summary:
        judges = {name: self._pin_judge(judge) for name, judge in self.layout.judges.items()}
        rubrics = {name: digest(rubric["text"]) for name, rubric in self.rubrics.items()}
        parts = {
            "cases": self.index.pin(),
            "judges": roll_up("judges", {name: judge["pin"] for name, judge in judges.items()}),
            "rubrics": roll_up("rubrics", rubrics),
        }
        return {
            "pins": SuitePins(
                suite=roll_up("suite", parts),
                cases=parts["cases"],
                judges=parts["judges"],
                rubrics=parts["rubrics"],
            ),
            "count": sum(len(file.lines) for file in self.index.files.values()),
            "judges": judges,
            "rubrics": rubrics,
            "untraced": self._count_untraced(),
        }

    def _pin_judge(self, judge: JudgeFiles) -> JudgePin:
        from evalpin.files.json_text import canonical

        files = file_digests(self.snapshot, judge.code.values())
        parts = {
            "prompt": digest(canonical(self.prompts[judge.name])),
            "model": digest(canonical(judge.settings.get("model"))),
            "settings": digest(canonical(pinned_settings(judge))),
            "code": roll_up("files", {name: files[path] for name, path in judge.code.items()}),
        }
        return {"pin": roll_up("judge", parts), "parts": parts}

    def untraced(self) -> list[tuple[str, str, int]]:
        """The id, file and position of each case that needs a trace_id and has none."""
        from evalpin.pins.case_index import line_id

        required = self.config.get("cases", {}).get("require_trace_id", True)
        groups = ["golden"] if required is True else required or []
        exempt = (
            set(map(str.strip, self.snapshot.text(UNTRACED).split("\n")))
            if self.snapshot.has(UNTRACED)
            else set()
        )
        return [
            (line_id(file.lines[at]), path, at)
            for path, file in self.index.files.items()
            if file.untraced and self.layout.case_files[path] in groups
            for at in file.untraced
            if untraced_line(line_id(file.lines[at])) not in exempt
        ]

    def _count_untraced(self) -> tuple[int, list[tuple[str, str]]]:
        found = self.untraced()
        return len(found), [(identifier, self.index.place(path, at)) for identifier, path, at in found[:3]]


def untraced_line(identifier: str) -> str:
    return identifier.replace("\n", " ").replace("\r", " ")


def pinned_settings(judge: JudgeFiles) -> dict[str, object]:
    """The settings in a judge's pin. Saying a default outright changes nothing."""
    return {
        key: value
        for key, value in judge.settings.items()
        if key not in _NOT_PINNED and value is not False and value not in ([], {})
    }
