"""Plain results: rows of `case`, `trial` and `passed`, as JSON Lines, a JSON list or CSV."""

import re
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.rows import parse_rows
from evalpin.files.text import as_text, as_truth
from evalpin.runs.importers.identity import Row, compile_pattern, count_from_zero, identify
from evalpin.runs.importers.limits import MAX_ROWS, check_count
from evalpin.runs.importers.results import Grade, Options, Outcome, Results, Trial
from evalpin.runs.importers.values import number, quoted
from evalpin.runs.importers.verdicts import Thresholds, graded, verdict

FORMATS_HINT = (
    "name a result file of Inspect AI, promptfoo, pydantic-evals or DeepEval, JUnit XML, "
    "or one row a line with `case` and `passed`"
)
_CASE = ("case", "case_id", "id")
_TRIAL = ("trial", "epoch", "repeat")
_PASSED = ("passed", "pass", "success", "verdict", "outcome")
_VARIANT = ("variant", "provider", "model", "prompt")
_COLUMNS = frozenset((*_CASE, *_TRIAL, *_PASSED, *_VARIANT, "score", "error", "output", "input"))
_NOTHING = frozenset(("", "-", "na", "n/a", "#n/a", "nan", "none", "null"))
_OUTCOMES: dict[str, Outcome] = {"error": "error", "skip": "skip", "skipped": "skip", "ungraded": "ungraded"}
# Three digits after a comma could be thousands, unless a lone 0 stands before it.
_SCORE = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|0,\d+|\d+,(?!\d{3}(?!\d))\d+)([eE][+-]?\d+)?( ?%)?", re.ASCII)
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|average|mean|overall):?")
_WHOLE = re.compile(r"(\d{1,9})([.,]0{1,2})?", re.ASCII)


def read_text(text: str, path: str, options: Options, bars: Thresholds) -> Results:
    check_count(text.count("\n") - 1, MAX_ROWS * 5, "lines", path)
    entries = []
    columns: set[str] = set()
    for line, entry in parse_rows(text, path, _COLUMNS, blanks=True):
        entries.append((f"{path}:{line}", entry))
        columns.update(entry)
        if len(entries) == 1 and columns.isdisjoint((*_CASE, "input")):
            break
        check_count(len(entries), MAX_ROWS, "rows", path)
    case, repeat, passed = (
        next((name for name in names if name in columns), "") for names in (_CASE, _TRIAL, _PASSED)
    )
    if entries and not ((case or "input" in columns) and (passed or "score" in columns)):
        raise EvalpinError(
            f"{entries[0][0]}: no known tool wrote this file, and its rows have no "
            + ("`passed` or `score`" if case or "input" in columns else "`case`"),
            hint=FORMATS_HINT,
        )
    if entries:
        where, name = entries[-1][0], str(entries[-1][1].get(case)).strip()
        if _SUMMARY.fullmatch(name) and name not in options.known_ids:
            raise EvalpinError(f"{where}: {quoted(name)} is a summary, not a case", hint="remove the row")
    numbered = any(not _empty(entry.get(repeat)) for _, entry in entries)
    rows = [
        Row(
            where,
            _trial(entry, passed, bars, where),
            _case(entry.get(case), where) if case else None,
            _number(entry.get(repeat), where) if numbered else None,
            (entry.get("input"),),
        )
        for where, entry in entries
    ]
    pattern = compile_pattern(options)
    if not (pattern and "trial" in pattern.groupindex):
        count_from_zero(rows)
    _mark_variants(rows, [entry for _, entry in entries], columns)
    trials = identify(rows, options, path)
    kept = set(map(id, trials))
    answered = (entry for row, (_, entry) in zip(rows, entries, strict=True) if id(row.result) in kept)
    models = {str(entry["model"]) for entry in answered if entry.get("model")} if "model" in columns else ()
    return Results("plain", trials, models=sorted(models))


def _empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def _case(value: object, where: str) -> str:
    if case := (as_text(value) or "").strip():
        return case
    if value in (None, "") or isinstance(value, str):
        raise EvalpinError(f"{where}: the row names no case", hint="fill in `case`, or remove the row")
    raise EvalpinError(f"{where}: the case id {quoted(value)} is not text", hint="put it in quotes")


def _number(value: object, where: str) -> int:
    if type(value) is int and value >= 0:
        return value
    if found := _WHOLE.fullmatch(str(value).strip()):
        return int(found[1])
    cause = "the row has no trial number" if _empty(value) else f"{quoted(value)} is not a trial number"
    raise EvalpinError(
        f"{where}: {cause}", hint="number every row's trial from 0 or 1, or leave them all out"
    )


def _score(value: object, where: str) -> float | None:
    if _empty(value):
        return None
    if type(value) in (int, float):
        return number(value)
    if not _SCORE.fullmatch(text := str(value).strip()):
        raise EvalpinError(
            f"{where}: the score {quoted(value)} is not a plain number", hint="write it as 0.75"
        )
    return number(round(float(text.rstrip("% ").replace(",", ".")) / (100 if "%" in text else 1), 15))


def _trial(entry: dict[str, Any], column: str, bars: Thresholds, where: str) -> Trial:
    said, error, score = entry.get(column), entry.get("error"), _score(entry.get("score"), where)
    passed = said if isinstance(said, bool) else as_truth(said)
    other = _OUTCOMES.get(said.strip().lower()) if isinstance(said, str) else None
    if passed is None and other is None and not _empty(said):
        raise EvalpinError(
            f"{where}: `{column}` is {quoted(said)}, which is no verdict",
            hint="write true or false, error or skip, or leave it empty if the trial was not graded",
        )
    error = None if not error or _empty(error) or as_truth(error) is False else str(error)
    if error and passed:
        raise EvalpinError(
            f"{where}: the trial passed, yet has the error {quoted(error)}",
            hint="`error` is for a crash of the agent; empty one of the two",
        )
    if other or error:
        trial = Trial(outcome=other or "error", error=error)
    elif passed is not None:
        trial = Trial(outcome=verdict(passed), graders={"verdict": Grade(verdict(passed), None, score)})
    else:
        trial = graded({} if column else {"score": bars.grade("score", score, None, where)})
    output = entry.get("output")
    trial.output = None if output == "" else output
    return trial


def _mark_variants(rows: list[Row], entries: list[dict[str, Any]], columns: set[str]) -> None:
    """A column names variants if it alone tells apart rows that would be the same trial or repeats."""

    def splits(column: str) -> bool:
        firsts: dict[object, object] = {}
        return any(
            firsts.setdefault((row.name or repr(row.inputs), row.number), value) != value
            for row, entry in zip(rows, entries, strict=True)
            if (value := entry.get(column))
        )

    if telling := [name for name in _VARIANT if name in columns and (name == "variant" or splits(name))]:
        for row, entry in zip(rows, entries, strict=True):
            row.variant = " / ".join(str(entry.get(name, "")) for name in telling)
