"""Judges' prompts and rubrics, as text."""

import re
from typing import TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import suggest
from evalpin.files.text import conflicted
from evalpin.suite.layout import JudgeFiles, Layout
from evalpin.suite.settings import setting_error

PLACEHOLDERS = ("input", "output", "transcript", "expectation", "rubric")
PLACEHOLDER = r"\{\{\s*(\w+)\s*\}\}"


class Rubric(TypedDict):
    # Without the front matter, which no judge sees and no pin covers.
    text: str
    owner: str | None


def _refuse_conflict(text: str, path: str) -> None:
    if conflicted(text) and "\n>>>>>>> " in text:
        line = text.count("\n", 0, text.index("<<<<<<< ")) + 1
        raise EvalpinError(f"{path}:{line}: the file holds merge conflict markers", hint="resolve them")


def parse_rubric(text: str, path: str) -> Rubric:
    _refuse_conflict(text, path)
    front = re.match(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)", text, re.DOTALL)
    if not front or not re.search(r"(?im)^owner *:", front[0]):
        return {"text": text, "owner": None}
    # `@name` is how owners are written, and no valid start for a YAML value.
    owner = re.search(r"""(?im)^owner *:[ \t]*["']?(.*?)["']?[ \t]*(?: #.*)?$""", front[0])
    rest = re.sub(r"(?im)^owner *:.*\n", "", front[0])
    return {
        "text": (rest if re.search(r"\w", rest) else "") + text[front.end() :],
        "owner": (owner and owner[1]) or None,
    }


def load_rubrics(layout: Layout) -> dict[str, Rubric]:
    return {name: parse_rubric(layout.snapshot.text(path), path) for name, path in layout.rubrics.items()}


def load_prompt(layout: Layout, judge: JudgeFiles) -> str | None:
    """A judge's prompt, once its settings are found to fit the suite."""
    settings = judge.settings

    def refuse(key: str, cause: str, hint: str) -> EvalpinError:
        return setting_error(layout.snapshot, judge.source, (*judge.trail, key), cause, hint)

    for rubric in settings.get("rubrics", []):
        if rubric not in layout.rubrics:
            raise refuse("rubrics", f"there is no rubric `{rubric}`", suggest(rubric, layout.rubrics))
    if settings.get("deterministic") and (judge.prompt or "model" in settings):
        raise refuse(
            "deterministic", "a judge with a prompt or a model is not deterministic", "remove that line"
        )
    if judge.prompt is None:
        if "model" in settings:
            raise refuse(
                "model", f"judge `{judge.name}` has a model and no prompt", f"write {judge.folder}/prompt.md"
            )
        return None
    prompt = layout.snapshot.text(judge.prompt)
    _refuse_conflict(prompt, judge.prompt)
    # A prompt that another tool fills in has that tool's placeholders.
    for found in re.finditer(PLACEHOLDER, prompt) if settings.keys() & {"model", "call", "command"} else ():
        if found[1].lower() not in PLACEHOLDERS:
            line = prompt.count("\n", 0, found.start()) + 1
            raise EvalpinError(
                f"{judge.prompt}:{line}: nothing fills in `{found[0]}`", hint=suggest(found[1], PLACEHOLDERS)
            )
    return prompt
