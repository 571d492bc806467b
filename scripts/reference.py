"""Write docs/commands.md and docs/schemas/ from the code. A test fails while they are out of date."""

import json
from pathlib import Path
from typing import Literal, get_args, get_origin

from evalpin.analysis.online import OnlineResult
from evalpin.calibration.evidence import CalibrationLock
from evalpin.cli.main import COMMANDS, load
from evalpin.cli.parameters import REQUIRED, Argument, Parameter, parameters
from evalpin.files.shapes import json_schema
from evalpin.gates.signoffs import Signoff
from evalpin.pins.lock import Lock
from evalpin.runs.bundle import Manifest
from evalpin.runs.record import Record
from evalpin.suite.settings import Config, JudgeSettings

DOCS = Path(__file__).resolve().parent.parent / "docs"
SHAPES = {
    "pins-lock-1": Lock,
    "run-1": Record,
    "calibration-lock-1": CalibrationLock,
    "signoff-1": Signoff,
    "online-result-1": OnlineResult,
    "bundle-manifest-1": Manifest,
    "evalpin-toml": Config,
    "judge-toml": JudgeSettings,
}
INTRODUCTION = """\
# Commands

A project is the folder that holds `evals/`. It is found upward from the current folder; `-C DIR` starts from DIR, as
in git. Results go to stdout, progress and errors to stderr. `--json` prints one object, in which scores and deltas are
fractions of 1; after an error the object has `error` and `hint`. `NO_COLOR`, `FORCE_COLOR` and `COLUMNS` are honoured.

| exit status | meaning |
|---|---|
| 0 | fine, warnings too |
| 1 | a finding: stale pins or calibration, a block, a veto |
| 2 | bad usage or input |
| 3 | undecided: the evidence is incomplete |
| 130 | interrupted |
"""


def spelling(parameter: Parameter) -> str:
    marker = parameter.marker
    if isinstance(marker, Argument):
        name = marker.metavar or parameter.name.upper()
        return name if parameter.default is REQUIRED or "[" in name else f"[{name}]"
    kind = next(
        (each for each in (parameter.type, *get_args(parameter.type)) if get_origin(each) is Literal), None
    )
    value = "\\|".join(get_args(kind)) if kind else marker.metavar or parameter.name.upper()
    return parameter.flag + ("" if parameter.type is bool else f" {value}")


def commands_page() -> str:
    page = INTRODUCTION
    for name in COMMANDS:
        command = load(name)
        declared = [each for each in parameters(command) if each.flag != "--json"]
        page += f"\n## {name}\n\n{' '.join(command.__doc__.split())}\n"
        if declared:
            page += "\n| | |\n|---|---|\n" + "".join(
                f"| `{spelling(each)}` | {each.marker.help} |\n" for each in declared
            )
    return page


def pages() -> dict[Path, str]:
    schemas = {
        DOCS / "schemas" / f"{name}.json": json.dumps(json_schema(shape), indent=1) + "\n"
        for name, shape in SHAPES.items()
    }
    return {DOCS / "commands.md": commands_page(), **schemas}


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
