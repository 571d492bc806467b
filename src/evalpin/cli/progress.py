"""Progress on stderr: a bar in a terminal, an occasional line in a log."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evalpin.runner.bench import Controls
from evalpin.runner.limits import Meter

if TYPE_CHECKING:
    from rich.progress import Progress

_BAR_AFTER, _LINE_EVERY = 0.3, 30


class _Display:
    def __init__(self) -> None:
        self.bar: Progress | None = None
        self._since = time.monotonic()

    def __call__(self, label: str, done: int, total: int) -> None:
        waited = time.monotonic() - self._since
        if not sys.stderr.isatty():
            if waited > _LINE_EVERY:
                self._since += waited
                print(f"{label}: {done:,} of {total:,}", file=sys.stderr)
        elif waited > _BAR_AFTER:
            bar = self.bar = self.bar or _start_bar(label, done, total)
            bar.update(bar.task_ids[0], description=label, completed=done, total=total)


def _start_bar(task: str, done: int, total: int) -> "Progress":
    from rich import console, progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    label = progress.TextColumn("{task.description}", markup=False)
    bar = progress.Progress(
        label, *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(task, completed=done, total=total)
    bar.start()
    return bar


@contextmanager
def working(
    jobs: int | None = None,
    timeout: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
) -> Iterator[Controls]:
    """The controls for a command that calls agents or judges. A CI runner's SIGTERM stops it as Ctrl-C does."""
    display = _Display()
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield Controls(jobs, timeout, display, max_calls, max_cost, meter=Meter())
    finally:
        signal.signal(signal.SIGTERM, earlier)
        if display.bar:
            display.bar.stop()
