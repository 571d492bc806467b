"""Inspect AI logs, as `.json` or `.eval`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from evalpin.errors import EvalpinError
from evalpin.files.text import as_truth
from evalpin.runs.importers.identity import POSITIONAL, Row, choose_variant, identify
from evalpin.runs.importers.results import Grade, Options, Results, Trial
from evalpin.runs.importers.values import moment, number, quoted, total, whole, words
from evalpin.runs.importers.verdicts import Thresholds, add_grade, graded, verdict

if TYPE_CHECKING:
    from evalpin.runs.importers.archive import Archive

_LETTERS = {"C": True, "I": False, "N": False}
_SCORINGS = {"original": (), "rescored": ()}


def read_json(log: Any, path: str, options: Options, bars: Thresholds) -> Results:
    return _read(log, log.get("samples") or (), path, options, bars)


def read_archive(archive: "Archive", path: str, options: Options, bars: Thresholds) -> Results:
    # The header is written last, so a run that was killed has only its journal.
    header = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
    if header is None:
        raise EvalpinError(
            f"{path}: this archive is no Inspect log", hint="unpack it and name the file in it"
        )
    names = (name for name in archive.members if name.startswith("samples/") and name.endswith(".json"))
    return _read(archive.load(header), map(archive.load, names), path, options, bars)


def _read(log: Any, samples: Iterable[Any], path: str, options: Options, bars: Thresholds) -> Results:
    spec, summary = log["eval"], log.get("results") or {}
    rows: list[Row] = []
    ids: list[Any] = []
    models: set[str] = set()
    appended = regraded = cancelled = False
    for sample in samples:
        if str((sample.get("error") or {}).get("message")).startswith("CancelledError"):
            cancelled = True
            continue
        where = _where(path, sample)
        scores, started = sample.get("scores") or {}, _scorers_started(sample)
        later = [name for name in scores if started.get(name)]
        regraded = regraded or bool(later)
        if 0 < len(later) < len(scores):
            appended = True
            scores = _one_scoring(scores, later, options.variant, path)
        trial = _crash(sample) or _graded(sample, scores, started, bars, where)
        output = sample.get("output") or {}
        trial.output = _answer(output, sample)
        trial.cost = total(usage.get("total_cost") for usage in (sample.get("model_usage") or {}).values())
        trial.latency = number(sample.get("total_time"))
        if output.get("model") and (output.get("choices") or trial.output):
            models.add(str(output["model"]))
        rows.append(_row(sample, trial, where, tuple(_input_forms(sample))))
        ids.append(sample["id"])

    stops = (summary.get("early_stopping") or {}).get("early_stops") or []
    positions = _positions([*ids, *(stop["id"] for stop in stops)], spec)
    inputs = {row.name: row.inputs for row in rows}
    left_out = []
    for stop in stops:
        name, where = str(stop["id"]), _where(path, stop)
        if name in positions and name not in inputs and options.id_pattern is None:
            left_out.append(f"{where}: skipped, with neither an id nor an input")
        else:
            skip = Trial(outcome="skip", error=words(stop.get("reason")))
            rows.append(_row(stop, skip, where, inputs.get(name, ())))
    for row in rows:
        row.doubt = POSITIONAL if row.name in positions else None

    # Scoring a log again keeps its commit, which then says nothing of the graders.
    stale = options.variant == "rescored" if appended else regraded
    revision = {} if stale else spec.get("revision") or {}
    epochs = (spec.get("config") or {}).get("epochs")
    return Results(
        "inspect",
        identify(rows, replace(options, variant=None) if appended else options, path),
        expected_trials=None if epochs is None else whole(epochs),
        aborted=cancelled
        or log.get("status") != "success"
        or len(rows) + len(left_out) < (summary.get("total_samples") or 0),
        commit=words(revision.get("commit")),
        dirty=as_truth(revision.get("dirty")),
        created=moment(spec.get("created")),
        models=sorted(models),
        left_out=left_out,
    )


def _where(path: str, sample: Any) -> str:
    return f"{path} (sample {quoted(sample['id'])}, epoch {whole(sample['epoch'])})"


def _row(sample: Any, trial: Trial, where: str, inputs: tuple[Any, ...]) -> Row:
    name = str(sample["id"])
    return Row(where, trial, name, sample["epoch"] - 1, inputs, source=name)


def _positions(ids: list[Any], spec: Any) -> set[str]:
    """Samples without an id are numbered from 1; whole numbers outside that range are the author's."""
    numbers = {each for each in ids if type(each) is int}
    size = max((spec.get("dataset") or {}).get("samples") or 0, len(set(ids)))
    return set(map(str, numbers)) if all(1 <= each <= size for each in numbers) else set()


def _attached(value: Any, sample: Any) -> Any:
    if isinstance(value, str) and value.startswith("attachment://"):
        return (sample.get("attachments") or {}).get(value.removeprefix("attachment://"), value)
    return value


def _answer(output: Any, sample: Any) -> Any:
    choices = output.get("choices")
    first = choices[0]["message"].get("content") if choices else None
    return _attached(output.get("completion") or first, sample)


def _input_forms(sample: Any) -> Iterator[Any]:
    given = _attached(sample.get("input"), sample)
    if not isinstance(given, list):
        yield given
        return
    # Messages get a random id on each run.
    messages = [{"role": m["role"], "content": _attached(m["content"], sample)} for m in given]
    yield messages
    if len(messages) == 1:
        yield messages[0]["content"]


def _scorers_started(sample: Any) -> dict[str, bool]:
    """Each scorer that was started, and whether that was after the sample had ended."""
    ended = moment(sample.get("completed_at"))
    started = {}
    for event in sample.get("events") or ():
        if event.get("event") == "span_begin" and event.get("type") == "scorer":
            began = moment(event.get("timestamp"))
            started[str(event["name"])] = bool(began and ended and began > ended)
    return started


def _one_scoring(scores: Any, later: list[str], wanted: str | None, path: str) -> Any:
    """`inspect score --action append` stores the new `tone` as `tone1`, beside the old one."""
    if wanted is None:
        raise EvalpinError(
            f"{path}: the log was scored again, and holds the verdicts of both old and new scorers",
            hint="choose with --variant original or --variant rescored",
        )
    chosen = {name: score for name, score in scores.items() if name not in later}
    if choose_variant(_SCORINGS, wanted, path) == "rescored":
        for name in later:
            olds = [old for old in chosen if re.fullmatch(re.escape(old) + r"\d+", name)]
            chosen[max(olds, key=len, default=name)] = scores[name]
    return chosen


def _crash(sample: Any) -> Trial | None:
    """The agent's crash. A scorer's is stored alike, but comes after scoring began."""
    if not sample.get("error"):
        return None
    scoring = bool(sample.get("scores"))
    for event in sample.get("events") or ():
        if event.get("event") == "error":
            scoring = False
            break
        if event.get("type") in ("scorers", "scorer"):
            scoring = True
            break
    return None if scoring else Trial(outcome="error", error=words(sample["error"].get("message")))


def _graded(sample: Any, scores: Any, started: Iterable[str], bars: Thresholds, where: str) -> Trial:
    if sample.get("invalidation"):
        return Trial(outcome="ungraded", error="the sample was invalidated")
    graders: dict[str, Grade] = {}
    for scorer, score in scores.items():
        value, reason = score["value"], words(score.get("explanation") or score.get("reason"))
        parts = {f"{scorer}.{key}": v for key, v in value.items()} if isinstance(value, dict) else None
        for name, part in (parts or {scorer: value}).items():
            add_grade(graders, name, _grade(name, part, _attached(reason, sample), bars, where))
    if error := sample.get("error"):
        name = next((name for name in started if name not in (sample.get("scores") or ())), "scorer")
        add_grade(graders, name, Grade("ungraded", words(error.get("message"))))
    return graded(graders)


def _grade(name: str, value: Any, reason: str | None, bars: Thresholds, where: str) -> Grade:
    if isinstance(value, str) and re.fullmatch(r"P|-?\d+(\.\d+)?", value):
        value = 0.5 if value == "P" else float(value)
    if value is None or type(value) in (int, float):
        return bars.grade(name, number(value), reason, where)
    passed = _LETTERS.get(str(value), as_truth(value))
    if passed is None:
        raise EvalpinError(
            f"{where}: {quoted(name)} gave {quoted(value)}, which is neither a verdict nor a number",
            hint="let the scorer return CORRECT, INCORRECT, a bool or a number",
        )
    return Grade(verdict(passed), reason)
