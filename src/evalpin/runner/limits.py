"""Caps on the calls, cost and time of one command."""

import threading
from typing import Any

from evalpin.errors import Undecided

_AGAIN = "run the same command again; it goes on from here, and pays for nothing twice"


class Halted(Undecided):
    """The work stopped before its end. What it had finished is kept; no other result may stand in for it."""


class Capped(Halted):
    """A cap on calls or cost is reached."""


class OutOfTime(Capped):
    def __init__(self) -> None:
        super().__init__("the time budget ran out", _AGAIN)


class Meter:
    """What one command has spent, over all its runs."""

    def __init__(self) -> None:
        self.calls = 0
        self._answered = 0
        # None until a call reports one.
        self.cost: float | None = None
        self._lock = threading.Lock()

    def admit(self, calls: int, max_calls: int | None, max_cost: float | None, patience: int) -> None:
        """Count calls before they are made. Up to `patience` of them may go by before one reports a cost."""
        with self._lock:
            if max_calls is not None and self.calls + calls > max_calls:
                hint = _AGAIN if calls <= max_calls else f"raise it: one conversation takes {calls} calls"
                raise Capped(f"stopped at --max-calls {max_calls}", hint)
            if max_cost is not None and (self.cost or 0) >= max_cost - 1e-9:
                raise Capped(f"stopped at --max-cost {max_cost:g}", _AGAIN)
            if max_cost is not None and self.cost is None and self._answered >= patience:
                raise Capped(
                    f"stopped: none of the first {patience} calls reported a cost for --max-cost to count",
                    "run the same command again with --max-calls in its place",
                )
            self.calls += calls

    def charge(self, result: Any) -> None:
        with self._lock:
            self._answered += 1
            if isinstance(result, dict) and "cost" in result:
                self.cost = (self.cost or 0) + result["cost"]
