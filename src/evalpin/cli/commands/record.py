from pathlib import Path
from typing import Annotated

from evalpin.analysis.imported import record_file
from evalpin.cli.commands.show import show_run
from evalpin.cli.parameters import Argument, AsJson, Name, Option
from evalpin.errors import EvalpinError
from evalpin.git.project import open_project
from evalpin.runs.importers import Options


def command(
    *,
    file: Annotated[
        str, Argument("Results of Inspect, promptfoo, pydantic-evals, DeepEval, JUnit XML or rows.", "FILE")
    ],
    name: Name = None,
    at: Annotated[
        str | None, Option("The revision that the results came from; `.` for the work tree.", metavar="REV")
    ] = None,
    threshold: Annotated[
        list[str] | None, Option("The lowest passing score; `SCORER=X` for one scorer.", metavar="X")
    ] = None,
    id_pattern: Annotated[str | None, Option("Finds the case id in a row's name.", metavar="REGEX")] = None,
    variant: Annotated[str | None, Option("Which prompt or provider to take.", metavar="NAME")] = None,
    as_json: AsJson = False,
) -> int:
    """Attach pins to another tool's results."""
    project = open_project()
    options = Options(_thresholds(threshold) if threshold else None, id_pattern, variant)
    return show_run(project, record_file(project, Path(file), name, at, options), as_json)


def _thresholds(words: list[str]) -> dict[str, float]:
    bars = {}
    for word in words:
        scorer, _, bar = word.rpartition("=")
        try:
            bars[scorer or "*"] = float(bar)
        except ValueError:
            raise EvalpinError(
                f"--threshold `{word}` is not a number", hint="type one like 0.7, or tone=0.7"
            ) from None
    return bars
