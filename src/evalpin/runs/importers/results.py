"""What every reader takes and gives."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Outcome = Literal["pass", "fail", "error", "ungraded", "skip"]


@dataclass(frozen=True)
class Options:
    threshold: float | Mapping[str, float] | None = None
    """The lowest passing score: one for all, or by scorer name, where `*` stands for the rest."""
    id_pattern: str | None = None
    """Searched in each row's name. Group `id` or group 1 is the case; `trial` and `variant` are optional."""
    variant: str | None = None
    """The prompt or provider to take from a file that holds several."""
    known_ids: Collection[str] = ()
    id_of_input: Callable[[Any], str | None] | None = None
    """The suite's one case with this input, for rows without an id of their own."""


@dataclass(slots=True)
class Grade:
    outcome: Outcome
    reason: str | None = None
    score: float | None = None


@dataclass(slots=True)
class Trial:
    case: str = ""
    trial: int = 0
    outcome: Outcome = "ungraded"
    """The verdict. A tool's own rule, such as a weighted total, can pass a trial that one grader failed."""
    graders: dict[str, Grade] = field(default_factory=dict)
    error: str | None = None
    """Why the trial is an error, ungraded or skipped."""
    output: Any = None
    """A JSON value, as the tool stored it."""
    cost: float | None = None
    latency: float | None = None
    """In seconds."""
    cached: bool = False
    """The tool replayed a stored answer, so this is no fresh sample."""
    inputs: tuple[Any, ...] = field(default=(), compare=False)
    """The input as the file gives it, in each form that a case file may."""


@dataclass
class Results:
    tool: str
    trials: list[Trial]
    """Sorted by case and trial. Trials that the file lacks leave gaps in the numbers."""
    expected_trials: int | None = None
    """The trials that each case was meant to get."""
    aborted: bool = False
    commit: str | None = None
    """As the file spells it, which may be abbreviated."""
    dirty: bool | None = None
    created: datetime | None = None
    models: list[str] = field(default_factory=list)
    thresholded: bool = False
    """Whether a threshold decided any verdict."""
    left_out: list[str] = field(default_factory=list)
    """Rows that stand for no case, to be shown to the user."""
