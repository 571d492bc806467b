"""The `evalpin` program."""

import gc
import os
import sys
from importlib import import_module
from typing import cast

from evalpin.cli.output import guarded
from evalpin.cli.parameters import Command, read_plain
from evalpin.errors import EvalpinError

# In the order of the help text. Each is the function `command` of its module in `commands`.
COMMANDS = (
    "init",
    "demo",
    "lock",
    "status",
    "verify",
    "diff",
    "calibrate",
    "hooks",
    "run",
    "record",
    "show",
    "regrade",
    "merge",
    "compare",
    "attribute",
    "gate",
    "noise",
    "approve",
    "ab",
    "export",
    "import",
    "log",
    "why",
    "bisect",
    "promote",
    "report",
    "prune",
)


def load(name: str) -> Command:
    return cast(Command, import_module(f"evalpin.cli.commands.{name}").command)


def _dispatch(words: list[str]) -> int:
    while "-C" in words[:-1]:
        at = words.index("-C")
        if not os.path.isdir(words[at + 1]):
            raise EvalpinError(
                f"{words[at + 1]} is not a folder", hint="give -C the folder that holds evals/"
            )
        os.chdir(words[at + 1])
        del words[at : at + 2]
    names = [words[0]] if words and words[0] in COMMANDS else [] if words == ["--version"] else COMMANDS
    if len(names) == 1 and (values := read_plain(command := load(names[0]), words[1:])) is not None:
        return command(**values) or 0
    from evalpin.cli.app import build_app

    build_app({name: load(name) for name in names})(words, prog_name="evalpin")
    return 0


def main() -> None:
    # Suites and records are many small values with no cycles; looking for some takes a third of the time.
    gc.set_threshold(100_000)
    words = sys.argv[1:]
    status = guarded(lambda: _dispatch(words), as_json="--json" in words)
    # Spares the search for cycles that Python makes as it exits.
    gc.freeze()
    sys.exit(status)
