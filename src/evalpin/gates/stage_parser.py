"""Reading gates.yml."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Any, cast

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Trail, suggest
from evalpin.files.text import as_text, fold
from evalpin.files.yaml_text import AGAIN, line_of, parse_yaml
from evalpin.gates.rules import MAX_TRIALS, parse_rule
from evalpin.gates.stages import (
    NIGHTLY,
    ONLINE_AB,
    PULL_REQUEST,
    REPORTS,
    REQUIREMENTS,
    Gates,
    Stage,
    Step,
    report_step,
    stage_key,
)
from evalpin.suite.check_shapes import Check

MAX_CHARACTERS = 32 << 10
PULL_REQUEST_BUDGET = 600.0
_LEVELS = {"block_if": "block", "warn_if": "warn", "metric": "show"}
_STAGE_KEYS = ("budget", "require", "online_ab")
_STEP_KEYS = ("cases", "sample", "trials", "checks", "judges", "alert", "compare_to", "artifact", *_LEVELS)
_CHECKS = ("all", "none", "structure", *Check.__annotations__)
_DURATION = re.compile(r"(\d{1,6}(?:\.\d+)?) ?(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?)?)")


class GatesFile:
    def __init__(self, text: str, path: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise EvalpinError(
                f"{path}:1: the file is over the limit of {MAX_CHARACTERS >> 10} KiB",
                hint="pick cases by group or tag, not by id",
            )
        self.text, self.path = text, path

    def line(self, trail: Trail) -> int:
        return line_of(self.text, (0, *trail))

    def error(self, trail: Trail, cause: str, hint: str) -> EvalpinError:
        return EvalpinError(f"{self.path}:{self.line(trail)}: {cause}", hint=hint)

    def gates(self) -> Gates:
        documents = parse_yaml(self.text, self.path, _LEVELS)
        if any(documents[1:]):
            raise EvalpinError(
                f"{self.path}:{line_of(self.text, (1,))}: a second document starts", hint="remove the `---`"
            )
        gates: Gates = {}
        for _, trail, value in self.entries(documents[0] or {} if documents else {}, (), "its stages"):
            stage = self.stage(trail, value)
            if (first := gates.setdefault(stage_key(stage["name"]), stage)) is not stage:
                raise self.error(
                    trail, f"`{stage['name']}` and `{first['name']}` are one stage", "merge them"
                )
        for key, stage in gates.items():
            self.check_requirements(gates, key, stage)
            written = [step["artifact"] for step in stage["steps"]]
            for at, step in enumerate(stage["steps"]):
                if step["artifact"] and step["artifact"] in written[:at]:
                    trail = (stage["name"], step["name"], "artifact")
                    raise self.error(trail, f"two steps write {step['artifact']}", "rename one report")
        return gates

    def check_requirements(self, gates: Gates, key: str, stage: Stage) -> None:
        if not stage["require"]:
            return
        trail = (stage["name"], "require")
        if key == NIGHTLY or not (NIGHTLY in gates and gates[NIGHTLY]["steps"]):
            raise self.error(
                trail,
                f"`{stage['require'][0]}` needs another stage, named `nightly`, with a step",
                "add that stage, and put `require` under `on_release`",
            )
        if "changed_cases_reviewed" in stage["require"]:
            if not (step := report_step(gates)):
                raise self.error(
                    trail,
                    "`changed_cases_reviewed` has no report to review",
                    "give a nightly step `compare_to: last_release`",
                )
            step["artifact"] = step["artifact"] or f"{REPORTS}/changed_cases.md"

    def entries(self, value: Any, trail: Trail, holding: str) -> Iterator[tuple[str, Trail, Any]]:
        """Each key without its letter case and spacing, with its place and value."""
        if not isinstance(value, dict):
            what = f"`{trail[-1]}`" if trail else "the file"
            raise self.error(trail, f"{what} must be a mapping of {holding}", "indent each as `name: ...`")
        seen = set()
        for written, item in value.items():
            key = fold(written.partition(AGAIN)[0])
            if key in seen and key not in _LEVELS:
                raise self.error((*trail, written), f"the key `{key}` appears twice", "remove one of them")
            seen.add(key)
            yield key, (*trail, written), item

    def stage(self, at: Trail, body: Any) -> Stage:
        name = str(at[0])
        budget = PULL_REQUEST_BUDGET if stage_key(name) == PULL_REQUEST else None
        stage = Stage(name=name, line=self.line(at), steps=[], budget=budget, require=[], online_ab="never")
        for key, trail, value in self.entries(body, at, "its steps"):
            if key == "budget":
                stage["budget"] = self.seconds(trail, value)
            elif key == "require":
                stage["require"] = self.choices(trail, value, REQUIREMENTS)
            elif key == "online_ab":
                [stage["online_ab"]] = self.choices(trail, self.word(trail, value), ONLINE_AB)
            elif isinstance(value, dict) and key not in _LEVELS:
                stage["steps"].append(self.step(trail, value))
            elif key in _STEP_KEYS:
                raise self.error(
                    trail, f"`{key}` belongs in a step", f"name a step under `{name}`, and indent it"
                )
            else:
                raise self.error(
                    trail,
                    f"`{trail[-1]}` is neither a step nor a setting of a stage",
                    f"indent the step's keys under it; for a setting, {suggest(key, _STAGE_KEYS)}",
                )
        if not (stage["steps"] or stage["require"] or stage["online_ab"] != "never"):
            raise self.error(at, f"stage `{name}` checks nothing", "add a step, or remove the stage")
        return stage

    def step(self, at: Trail, body: Any) -> Step:
        step: Any = dict.fromkeys(Step.__annotations__) | {"name": at[-1], "cases": [], "rules": []}
        step["lines"] = {"": self.line(at)}
        for key, trail, value in self.entries(body, at, "its settings"):
            step["lines"].setdefault(key, self.line(trail))
            if key in _LEVELS:
                for place, text in self.words(trail, value):
                    line = self.line(place)
                    step["rules"].append(parse_rule(text, _LEVELS[key], f"{self.path}:{line}", line))
            elif key == "cases":
                picks = sorted({text for _, text in self.words(trail, value)})
                step[key] = [] if [pick.lower() for pick in picks] == ["all"] else picks
            elif key in ("sample", "trials"):
                step[key] = self.count(trail, value, MAX_TRIALS if key == "trials" else 10**9)
            elif key == "checks":
                step[key] = [] if value == [] else sorted(set(self.choices(trail, value, _CHECKS)) - {"none"})
            elif key == "judges":
                names = {text for _, text in self.words(trail, value)} if value != [] else set()
                step[key] = sorted({"all" if n.lower() == "all" else n for n in names if n.lower() != "none"})
            elif key == "artifact":
                step[key] = self.artifact(trail, value)
            elif key in _STEP_KEYS:
                step[key] = self.word(trail, value)
            else:
                raise self.error(trail, f"`{trail[-1]}` is not a key of a step", suggest(key, _STEP_KEYS))
        for rule in step["rules"]:
            if rule["k"] > (step["trials"] or MAX_TRIALS):
                raise EvalpinError(
                    f"{self.path}:{rule['line']}: `{rule['text']}` needs {rule['k']} trials; "
                    f"the step has {step['trials']}",
                    hint=f"set `trials: {rule['k']}` or more",
                )
        return cast(Step, step)

    def words(self, trail: Trail, value: Any) -> list[tuple[Trail, str]]:
        """One value or a list of them, each with its place."""
        items = [((*trail, at), item) for at, item in enumerate(value)] if isinstance(value, list) else []
        return [(place, self.word(place, item, trail)) for place, item in items or [(trail, value)]]

    def word(self, trail: Trail, value: Any, key: Trail = ()) -> str:
        if text := (as_text(value) or "").strip():
            return text
        name = str((key or trail)[-1]).partition(AGAIN)[0]
        raise self.error(
            trail, f"`{name}` needs {'text' if value else 'a value'}", "write it after the colon"
        )

    def choices(self, trail: Trail, value: Any, known: Collection[str]) -> list[str]:
        for place, text in (given := self.words(trail, value)):
            if fold(text) not in known:
                raise self.error(place, f"`{text}` is not known under `{trail[-1]}`", suggest(text, known))
        return list(dict.fromkeys(fold(text) for _, text in given))

    def count(self, trail: Trail, value: Any, most: int) -> int:
        whole = re.fullmatch(r"([0-9]{1,10})(?:\.0)?", self.word(trail, value))
        if not whole or not 1 <= int(whole[1]) <= most:
            raise self.error(trail, f"`{trail[-1]}` must be a whole number from 1 to {most:,}", "correct it")
        return int(whole[1])

    def seconds(self, trail: Trail, value: Any) -> float | None:
        text = self.word(trail, value).lower()
        if text == "none":
            return None
        if not (found := _DURATION.fullmatch(text)) or not float(found[1]):
            raise self.error(trail, f"`{text}` is not a time with a unit", "write 90s, 10m, 2h or none")
        return float(found[1]) * (1 if found[2] else 60 if found[3] else 3600)

    def artifact(self, trail: Trail, value: Any) -> str:
        """Always under the reports' folder, which no pin covers."""
        written = self.word(trail, value)
        name = posixpath.normpath(written.replace("\\", "/")).removeprefix(REPORTS + "/")
        if re.search(r"^/|^\.|/\.|[:\0]", name):
            raise self.error(
                trail, f"`{written}` is not a file under {REPORTS}/", "give a name such as changed_cases.md"
            )
        if not name.lower().endswith(".md"):
            raise self.error(trail, f"`{written}` does not end in .md", "the report is Markdown: rename it")
        return f"{REPORTS}/{name}"
