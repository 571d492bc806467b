"""promptfoo's `--output`, as `.json` or `.jsonl`."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evalpin.runs.importers.identity import Row, choose_variant, doubt_shared_names, identify
from evalpin.runs.importers.limits import load_json
from evalpin.runs.importers.results import Grade, Options, Results, Trial
from evalpin.runs.importers.values import flag, moment, number, whole, words
from evalpin.runs.importers.verdicts import Thresholds, add_grade, ungraded, verdict

# promptfoo counts a scorer's crash as a failed assertion; only these words tell the two apart.
_SCORER_CRASHES = (
    "Custom function threw error",
    "Python code execution failed",
    "Ruby code execution failed",
    "Scoring function error",
    "Webhook error",
)
_FAILURE_IS_ERROR = 2
_spell = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def read_json(document: Any, path: str, options: Options, bars: Thresholds) -> Results:
    run = document["results"] if isinstance(document["results"], dict) else document
    entries = run["results"]
    results = _read(((f"{path} (result {n})", entry) for n, entry in enumerate(entries, 1)), path, options)
    stats, about = run.get("stats") or {}, document.get("metadata") or {}
    repeat = (document.get("runtimeOptions") or {}).get("repeat")
    # A test may set its own number of repeats.
    own = any(((entry.get("testCase") or {}).get("options") or {}).get("repeat") for entry in entries)
    results.expected_trials = None if repeat is None or own else whole(repeat)
    results.aborted = len(entries) < sum(stats.get(key) or 0 for key in ("successes", "failures", "errors"))
    results.created = moment(about.get("evaluationCreatedAt") or run.get("timestamp"))
    return results


def read_lines(lines: Iterable[bytes], path: str, options: Options, bars: Thresholds) -> Results:
    filled = ((f"{path}:{n}", line) for n, line in enumerate(lines, 1) if line.strip())
    return _read(((where, load_json(line, where)) for where, line in filled), path, options)


def _read(entries: Iterable[tuple[str, Any]], path: str, options: Options) -> Results:
    known = set(options.known_ids)
    columns: dict[str, list[tuple[int, Row, str | None]]] = {}
    variants: dict[str, set[str]] = {}
    labels: dict[int, str] = {}
    for where, entry in entries:
        test, provider = entry.get("testCase") or {}, entry.get("provider") or {}
        index, prompt = whole(entry.get("promptIdx", 0)), str((entry.get("prompt") or {}).get("label", ""))
        model, label = words(provider.get("id")), words(provider.get("label"))
        name = f"{index}: {label or model} / {prompt}"
        # A test that names its own provider stays in its column.
        name = labels.get(index, name) if test.get("provider") else name
        labels.setdefault(index, name)
        variants.setdefault(
            name, {str(index), prompt, name.partition(": ")[2], *filter(None, (model, label))}
        )
        row = _row(entry, test, where, known)
        answered = model if row.result.outcome != "error" else None
        columns.setdefault(name, []).append((whole(entry.get("testIdx", 0)), row, answered))
    chosen = choose_variant(dict(sorted(variants.items())), options.variant, path)
    # JSON Lines are written as the rows finish.
    column = sorted(columns.get(chosen or "", ()), key=lambda each: each[0])
    rows = [row for _, row, _ in column]
    doubt_shared_names(rows)
    trials = identify(rows, replace(options, variant=None), path)
    return Results("promptfoo", trials, models=sorted({model for _, _, model in column if model}))


def _row(entry: Any, test: Any, where: str, known: set[str]) -> Row:
    trial, response = _outcome(entry), entry.get("response") or {}
    trial.output, trial.cached = response.get("output"), bool(response.get("cached"))
    # promptfoo writes a cost of 0 where the provider reported none.
    trial.cost = number(entry.get("cost") or response.get("cost"))
    trial.latency = None if (wait := number(entry.get("latencyMs"))) is None else wait / 1000
    values = test.get("vars") or entry.get("vars") or {}
    sole = next(iter(values.values())) if len(values) == 1 else None
    name = words(test.get("description"))
    ids = (words(holder.get("id")) for holder in (test.get("metadata") or {}, values))
    repeat = entry.get("repeatIndex")
    return Row(
        where,
        trial,
        name if name in known else next((each for each in ids if each in known), name),
        None if repeat is None else whole(repeat),
        (values, sole, (entry.get("prompt") or {}).get("raw")),
        caption=True,
        source=hash(_spell((name, values, test.get("assert")))),
    )


def _outcome(entry: Any) -> Trial:
    grading, response = entry.get("gradingResult") or {}, entry.get("response") or {}
    # `error` is also filled for an ordinary failed assertion.
    if entry.get("failureReason") == _FAILURE_IS_ERROR or (entry.get("error") and not grading):
        answered = response.get("output") is not None and not response.get("error")
        return Trial(outcome="ungraded" if answered else "error", error=words(entry.get("error")))
    parts = grading.get("componentResults") or []
    graders: dict[str, Grade] = {}
    for part in parts:
        assertion = part.get("assertion") or {}
        add_grade(
            graders, str(assertion.get("metric") or assertion.get("type") or "assert-set"), _grade(part)
        )
    passed = flag(entry["success"])
    if _crashed(grading) and not any(map(_crashed, parts)):
        return Trial(outcome="ungraded", graders=graders, error=words(grading.get("reason")))
    if not graders or any(grade.outcome == "ungraded" for grade in graders.values()):
        return ungraded(graders)
    return Trial(outcome=verdict(passed), graders=graders)


def _crashed(part: Any) -> bool:
    return bool(
        (part.get("metadata") or {}).get("graderError")
        or (not part.get("pass") and str(part.get("reason")).startswith(_SCORER_CRASHES))
    )


def _grade(part: Any) -> Grade:
    reason = words(part.get("reason"))
    if _crashed(part) or any(map(_crashed, part.get("componentResults") or ())):
        return Grade("ungraded", reason)
    return Grade(verdict(flag(part["pass"])), reason, number(part.get("score")))
