"""Running the built-in checks so that none can hang or end a run."""

import re
import threading
from pathlib import Path
from typing import Any, cast

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.git.repository import clean_environment
from evalpin.runner.answers import text_of
from evalpin.runner.checks import Failure, run_check
from evalpin.runner.faults import Crashed
from evalpin.runner.pool import Pool
from evalpin.runner.processes import Children, Place
from evalpin.runs.ledger import Answer

_SECONDS = 5
_FEW_STEPS = 10**7


class Checker:
    """`re` holds the interpreter's lock and has no time-out, so a search that may be long gets a process."""

    def __init__(self) -> None:
        # Its own, since stored answers are still checked after a deadline has ended the agents.
        self.children = Children()
        self._pool: Pool | None = None
        self._lock = threading.Lock()

    def __call__(self, kind: str, argument: Any, answer: Answer) -> Failure:
        """Raises `Crashed` if the check comes to no verdict."""
        if may_be_long(kind, argument, answer):
            with self._lock, self._open_pool().lease() as worker:
                return cast(Failure, worker.call((kind, argument, answer)))
        try:
            return run_check(kind, argument, answer)
        except EvalpinError:
            raise
        except Exception as error:
            raise Crashed(f"{type(error).__name__}: {error}") from None

    def _open_pool(self) -> Pool:
        here = Path(__file__).parent
        self._pool = self._pool or Pool(
            self.children,
            Place(here, clean_environment(), None),
            target="evalpin.runner.checks:run_packed",
            search=[here.parent.parent],
            timeout=_SECONDS,
            subject="the check",
            hint="install evalpin again",
            on_import=lambda *_: None,
        )
        return self._pool


def may_be_long(kind: str, argument: Any, answer: Answer) -> bool:
    if kind in ("json_schema", "tool_args"):
        return '"pattern' in canonical(argument)
    if kind not in ("regex", "not_regex"):
        return False
    if re.search(r"\)\s*[*+{#]|\\[1-9]|\(\?P=", argument):
        return True
    # With no repeated group or back-reference, a search tries at most each start, each length of each repeat
    # and each side of each choice.
    repeats, choices = (sum(map(argument.count, marks)) for marks in ("*+{", "?|"))
    steps: int = (len(text_of(answer["output"])) + 1) ** (repeats + 1) << choices
    return steps > _FEW_STEPS
