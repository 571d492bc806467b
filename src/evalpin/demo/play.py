"""The demo's story, played for real."""

from pathlib import Path
from typing import NamedTuple

from evalpin.analysis.attribution import Attribution, attribute
from evalpin.demo.example import Example
from evalpin.demo.stories import MIXED_CHANGE
from evalpin.runner.bench import Controls


class Played(NamedTuple):
    root: Path
    attribution: Attribution


def play(folder: str | None, controls: Controls) -> Played:
    example = Example(folder, controls)
    example.commit("Add the refund agent and its suite")
    before = example.run("before")
    example.edit(MIXED_CHANGE)
    example.commit("Read more order numbers, add cases and sharpen the faithfulness judge")
    after = example.run("after")
    return Played(example.project.root, attribute(example.project, (before, after), controls))
