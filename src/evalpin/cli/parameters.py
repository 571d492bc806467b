"""How a command declares its parameters, without importing Typer.

Typer takes longer to start than most commands take to run. So `read_plain` reads a command line that is plainly
right, and Typer gets all others: help, mistakes and rarer spellings.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

Command = Callable[..., int | None]


class Option(NamedTuple):
    help: str
    # Default: the parameter's name, with dashes.
    flag: str | None = None
    metavar: str | None = None
    min: float | None = None


class Argument(NamedTuple):
    help: str
    metavar: str | None = None


class Parameter(NamedTuple):
    name: str
    type: Any
    marker: Option | Argument
    default: Any

    @property
    def flag(self) -> str:
        return getattr(self.marker, "flag", None) or "--" + self.name.replace("_", "-")


REQUIRED: Any = ...
AsJson = Annotated[bool, Option("Print one JSON object.", "--json")]
Format = Annotated[Literal["text", "markdown", "json"], Option("How to print the result.", "--format")]
Everything = Annotated[bool, Option("List every case, not only the first few.", "--all")]
Jobs = Annotated[int | None, Option("How many trials run at once.", metavar="N", min=1)]
Trials = Annotated[int | None, Option("Trials for each case.", metavar="N", min=1)]
Timeout = Annotated[
    float | None, Option("Seconds that one agent call may take.", metavar="SECONDS", min=0.001)
]
MaxCalls = Annotated[int | None, Option("Stop after this many agent and judge calls.", metavar="N", min=1)]
MaxCost = Annotated[
    float | None, Option("Stop once the calls have reported this cost.", metavar="COST", min=0)
]
Name = Annotated[str | None, Option("A name to find the run by.")]
RunName = Annotated[str, Argument("A run's path, name or id, or `latest`.", "RUN")]


def parameters(command: Command) -> list[Parameter]:
    """A command's parameters are keyword-only, each annotated with an `Option` or an `Argument`."""
    defaults = command.__kwdefaults__ or {}
    return [
        Parameter(name, *get_args(annotation), default=defaults.get(name, REQUIRED))  # type: ignore[misc]
        for name, annotation in command.__annotations__.items()
        if name != "return"
    ]


def _kind(parameter: Parameter) -> Any:
    """Its type without `| None`."""
    choices = get_args(parameter.type)
    return choices[0] if type(None) in choices else parameter.type


def read_plain(command: Command, words: list[str]) -> dict[str, Any] | None:
    """The values that `words` give, or None to leave them to Typer."""
    declared = parameters(command)
    options = {each.flag: each for each in declared if isinstance(each.marker, Option)}
    positions = [each for each in declared if isinstance(each.marker, Argument)]
    values: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        parameter = options.get(word) if word.startswith("-") else positions[0] if positions else None
        if parameter is None:
            return None
        kind = _kind(parameter)
        text = word if isinstance(parameter.marker, Argument) else None if kind is bool else next(rest, "-")
        if text is None:
            values[parameter.name] = True
        elif text.startswith("-"):
            return None
        elif kind == list[str]:
            values.setdefault(parameter.name, []).append(text)
            continue
        elif kind is str or (get_origin(kind) is Literal and text in get_args(kind)):
            values[parameter.name] = text
        elif (
            kind is int
            and text.isascii()
            and text.isdigit()
            and int(text) >= (getattr(parameter.marker, "min", 0) or 0)
        ):
            values[parameter.name] = int(text)
        else:
            return None
        if isinstance(parameter.marker, Argument):
            positions.pop(0)
    return values if all(each.name in values for each in declared if each.default is REQUIRED) else None
