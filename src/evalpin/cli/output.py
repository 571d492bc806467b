"""Results to stdout; progress and errors to stderr."""

import io
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TextIO

from evalpin.errors import EvalpinError, Undecided

if TYPE_CHECKING:
    from evalpin.report.document import Document

_WIDEST = 120
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def _colour(stream: TextIO) -> bool:
    wanted = (
        stream.isatty()
        and os.environ.get("TERM") != "dumb"
        and (sys.platform != "win32" or "WT_SESSION" in os.environ)
    )
    return not os.environ.get("NO_COLOR") and (wanted or bool(os.environ.get("FORCE_COLOR")))


def _width(stream: TextIO) -> int:
    """Text for a pipe or a log is not wrapped, so that a search finds a whole sentence."""
    if os.environ.get("COLUMNS", "").isdecimal():
        return int(os.environ["COLUMNS"]) or _WIDEST
    return (
        min(os.get_terminal_size(stream.fileno()).columns or _WIDEST, _WIDEST) if stream.isatty() else 1 << 20
    )


def print_document(document: "Document", stream: TextIO | None = None) -> None:
    from evalpin.report.terminal import to_terminal

    stream = stream or sys.stdout
    stream.write(to_terminal(document, _width(stream), _colour(stream)))
    stream.flush()


def print_json(value: dict[str, Any]) -> None:
    import json

    print(json.dumps(value, allow_nan=False, check_circular=False))


def emit(
    document: Callable[[], "Document"], data: Callable[[], dict[str, Any]], as_json: bool, form: str = "text"
) -> None:
    """Print a result in the form that was asked for."""
    if as_json or form == "json":
        print_json(data())
    elif form == "markdown":
        from evalpin.report.markdown import to_markdown

        sys.stdout.write(to_markdown(document()))
    else:
        print_document(document())


def print_error(message: str, hint: str | None, label: str = "error") -> None:
    from evalpin.report.document import printable
    from evalpin.report.terminal import defuse, paint

    colour = _colour(sys.stderr)
    print(paint(f"{label}:", "bad", colour), defuse(printable(message)), file=sys.stderr)
    if hint:
        print(paint("hint:", "bold", colour), defuse(printable(hint)), file=sys.stderr)


def _note(fault: BaseException) -> str | None:
    return next(iter(getattr(fault, "__notes__", ())), None)


def _unexpected(fault: Exception) -> Undecided:
    """Python's own exit status, 1, would read as a finding."""
    from traceback import extract_tb

    package = os.path.dirname(os.path.dirname(__file__))
    frame = [each for each in extract_tb(fault.__traceback__) if each.filename.startswith(package)][-1]
    place = f"{os.path.relpath(frame.filename, package)}:{frame.lineno}"
    return Undecided(
        f"internal error in evalpin, {place}: {type(fault).__name__}: {fault}",
        _note(fault) or "please report it, with the command that you ran",
    )


def guarded(work: Callable[[], int], as_json: bool = False) -> int:
    """Do a command's work, and turn what stops it into a message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe would otherwise get the ANSI code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = work()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt as interrupt:
        print_error("interrupted", _note(interrupt))
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except OSError as fault:
        place = f"{fault.filename}: " if fault.filename else ""
        error = EvalpinError(f"{place}{fault.strerror or fault}", _note(fault))
    except EvalpinError as raised:
        error = raised
    except Exception as fault:
        error = _unexpected(fault)
    print_error(error.message, error.hint, "undecided" if error.status == 3 else "error")
    if as_json:
        print_json(
            {
                "error": error.message,
                "hint": error.hint,
                "problems": [{"kind": "error", "message": error.message, "hint": error.hint}],
            }
        )
    return error.status
