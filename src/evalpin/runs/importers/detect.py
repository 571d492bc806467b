"""Tell by a file's content which tool wrote it, and hand it to that tool's reader."""

import stat
from codecs import BOM_UTF8
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from evalpin.errors import EvalpinError
from evalpin.files.text import check_size, decode
from evalpin.runs.importers import deepeval, inspect_ai, limits, plain, promptfoo, pydantic_evals
from evalpin.runs.importers.results import Options, Results
from evalpin.runs.importers.verdicts import Thresholds

Reader = Callable[[Any, str, Options, Thresholds], Results]


def read_results(path: Path, options: Options | None = None, shown: str | None = None) -> Results:
    """The trials in another tool's result file, or an `EvalpinError` that says why they cannot be read."""
    options, name = options or Options(), shown or str(path)
    bars = Thresholds(options)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise EvalpinError(f"{name}: not a file", hint="name the result file itself")
        with path.open("rb") as file:
            reader, content = _detect(file, status.st_size, name)
            results = reader(content, name, options, bars)
    except OSError as error:
        raise EvalpinError(f"{name}: {error.strerror or error}", hint="check the path") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)
        raise EvalpinError(
            f"{name}: the file is not laid out as its tool writes it: {cause}",
            hint="write it again with the tool, or convert it to rows of `case`, `trial` and `passed`",
        ) from error
    if not results.trials and not results.aborted:
        raise EvalpinError(f"{name}: the file holds no results", hint="check that the run had cases to run")
    if any(trial.outcome in ("pass", "fail") for trial in results.trials):
        bars.check_used(name)
    limits.check_count(results.expected_trials or 0, limits.MAX_TRIAL, "trials of a case", name)
    results.thresholded = bool(bars.scorers)
    results.trials.sort(key=lambda trial: (trial.case, trial.trial))
    return results


def _detect(file: BinaryIO, size: int, path: str) -> tuple[Reader, Any]:
    head = file.read(4096)
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        from evalpin.runs.importers.archive import Archive

        return inspect_ai.read_archive, Archive(file, size, path)
    check_size(size, path, limits.MAX_FILE)
    file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
    start = head.removeprefix(BOM_UTF8).lstrip()
    if start.startswith(b"<") and not start.startswith(b"<<"):
        from evalpin.runs.importers import junit

        return junit.read_xml, file
    body = file.tell()
    if start.startswith(b"{"):
        value = _first_row(file, path)
        if value is None:
            file.seek(body)
            value = limits.load_json(file.read(), path)
            if reader := _reader_of(value):
                return reader, value
            if b"\n" in start.rstrip():
                raise EvalpinError(f"{path}: no known tool wrote this file", hint=plain.FORMATS_HINT)
        file.seek(body)
        if "success" in value and not {"promptIdx", "gradingResult", "testCase"}.isdisjoint(value):
            return promptfoo.read_lines, file
    data = file.read()
    limits.check_values(data, path)
    return plain.read_text, decode(data, path)


def _first_row(file: BinaryIO, path: str) -> Any:
    """The first object of JSON Lines; None for a single document."""
    lines = ((n, line) for n, line in enumerate(file, 1) if not line.isspace())
    number, line = next(lines)
    # A lone CR also ends a line.
    first, _, rest = line.strip().partition(b"\r")
    if first.rstrip().endswith(b"}") and (rest or next(lines, None)):
        return limits.load_json(first, f"{path}:{number}")
    return None


def _reader_of(document: dict[str, Any]) -> Reader | None:
    results = document.get("results")
    if isinstance(document.get("eval"), dict):
        return inspect_ai.read_json
    if isinstance(results, dict) and "results" in results:
        return promptfoo.read_json
    if isinstance(results, list) and "stats" in document:
        return promptfoo.read_json
    if not {"testRunData", "testCases", "conversationalTestCases"}.isdisjoint(document):
        return deepeval.read_json
    if isinstance(document.get("cases"), list) and "name" in document:
        return pydantic_evals.read_json
    return None
