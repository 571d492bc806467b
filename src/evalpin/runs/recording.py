"""Another tool's trials as a run: joined to the suite's cases, and stamped with its pins."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from evalpin.errors import EvalpinError, Undecided
from evalpin.files.json_text import canonical
from evalpin.files.text import fold
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.runs.importers import Options, Results, Trial, read_results
from evalpin.runs.importers.limits import MAX_ROWS, check_count
from evalpin.runs.ledger import Answer, Ledger, answer_key, reason_key
from evalpin.runs.record import (
    ERROR,
    IMPORTED,
    MISSING,
    OUTCOME_NAMES,
    SKIP,
    THRESHOLD_NOTE,
    CaseResult,
    Header,
    Record,
    Usage,
)
from evalpin.runs.scores import Graded
from evalpin.runs.stamp import case_result

# Each case's trials by number; None for one that is missing.
Trials = dict[str, list[Trial | None]]
# The grader that stands for the tool's own verdict, where that is not simply "every grader passed".
OVERALL = IMPORTED + "verdict"
_LETTERS = {name: letter for letter, name in OUTCOME_NAMES.items()}


def pinned_threshold(suite: Suite) -> float | dict[str, float] | None:
    """One judge's threshold serves every score; where several judges have one, each serves its namesake."""
    judges = suite.layout.judges.values()
    bars = {judge.name: judge.settings["threshold"] for judge in judges if "threshold" in judge.settings}
    named: dict[str, float] = {}
    for name, bar in bars.items():
        named |= bar if isinstance(bar, dict) else {name if len(bars) > 1 else "*": bar}
    return named or None


def threshold_notes(suite: Suite, stated: float | Mapping[str, float] | None) -> list[str]:
    bars = dict(stated) if isinstance(stated, Mapping) else {"*": stated}
    if stated is None or bars == pinned_threshold(suite):
        return []
    words = (f"{bar:g}" if name == "*" else f"{name}={bar:g}" for name, bar in sorted(bars.items()))
    return [f"{THRESHOLD_NOTE}{', '.join(words)}."]


def read_for(suite: Suite, file: Path, stated: Options, shown: str | None = None) -> Results:
    """A result file, read with the suite's ids, inputs and settings. What is `stated` comes first."""
    if not suite.cases:
        raise EvalpinError(
            f"{suite.snapshot.name} has no cases for the results to belong to",
            hint="run `evalpin init`, or name the case files with `paths` under [cases] in evals/evalpin.toml",
        )
    settings: Mapping[str, Any] = suite.config.get("harness", {})
    options = Options(
        pinned_threshold(suite) if stated.threshold is None else stated.threshold,
        stated.id_pattern or settings.get("id_pattern"),
        stated.variant or settings.get("variant"),
        suite.cases.keys(),
        input_finder(suite),
    )
    return read_results(file, options, shown)


def input_finder(suite: Suite) -> Callable[[Any], str | None]:
    """Gives the id of the one case that has an input."""
    cases, field = suite.cases, suite.config.get("cases", {}).get("input")

    @cache
    def index() -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for case in cases.values():
            for form in _forms(case.given):
                found.setdefault(canonical(form), set()).add(case.id)
        return found

    def find(given: Any) -> str | None:
        with suppress(TypeError, ValueError, AttributeError, RecursionError):
            # promptfoo gives a whole row of a table, of which one column is the input.
            cells = {fold(name): value for name, value in given.items()} if isinstance(given, dict) else {}
            fits = index().get(canonical(given)) or index().get(
                canonical(cells.get(fold(field or "input"))), set()
            )
            return next(iter(fits)) if len(fits) == 1 else None
        return None

    return find


def _forms(given: dict[str, Any]) -> Iterator[Any]:
    [value] = given.values()
    yield value
    if isinstance(value, dict) and (len(value) == 1 or "fields" in given):
        yield from value.values()


def join_cases(
    suite: Suite, results: Results, where: str, wanted: Collection[str]
) -> tuple[Trials, list[str]]:
    """The trials of each wanted case, and what the user should know about them."""
    found: dict[str, dict[int, Trial]] = {}
    for trial in results.trials:
        found.setdefault(trial.case, {})[trial.trial] = trial
    if unknown := sorted(found.keys() - suite.cases.keys()):
        raise EvalpinError(
            f"{where}: the suite in {suite.snapshot.name} has no case {listed(unknown, 3)}; "
            f"its ids are such as {listed(list(suite.cases)[:2])}",
            hint="if the results are of another revision, pass `--at REV`; if the ids are spelt differently, "
            "pass --id-pattern, or set `id` under [cases] in evals/evalpin.toml",
        )
    lengths = Counter(max(trials) + 1 for trials in found.values())
    usual = results.expected_trials or max(lengths, key=lambda size: (lengths[size], size), default=1)
    check_count(usual * len(wanted), MAX_ROWS, f"trials ({usual:,} for each of {len(wanted):,} cases)", where)
    joined: Trials = {}
    for name in wanted:
        own = found.get(name, {})
        size = max(usual, max(own, default=0) + 1)
        skipped = "skip" in suite.cases[name].grading
        joined[name] = [Trial(outcome="skip") if skipped else own.get(number) for number in range(size)]
    notes = []
    if results.aborted:
        if not any(None in trials for trials in joined.values()):
            raise Undecided(
                f"{where}: the tool did not finish, and what it left out cannot be told"
                + "".join(f": {row}" for row in results.left_out[:1]),
                hint="run the tool again",
            )
        notes.append("The tool did not finish its run.")
    if absent := [name for name, trials in joined.items() if not any(trials)]:
        notes.append(f"The results lack {listed(absent, 5)}.")
    if strays := _other_inputs(suite, joined):
        notes.append(
            f"The results give {listed(strays, 5)} another input than the suite does: are they of another revision?"
        )
    if results.left_out:
        rows = [row.partition(" (")[2].replace("):", ":", 1) or row for row in results.left_out]
        notes.append(f"Rows that belong to no case were left out: {listed(rows, 3)}.")
    return joined, notes + _drop_replays(joined)


def _other_inputs(suite: Suite, joined: Trials) -> list[str]:
    """A tool may reword every input, so a difference tells something only where most agree."""
    firsts = {
        name: next((trial for trial in trials if trial and trial.inputs), None)
        for name, trials in joined.items()
    }
    fits = {
        name: any(form in first.inputs for form in _forms(suite.cases[name].given))
        for name, first in firsts.items()
        if first
    }
    strays = [name for name, same in fits.items() if not same]
    return strays if 2 * len(strays) < len(fits) else []


def _drop_replays(joined: Trials) -> list[str]:
    """One stored answer that is served again and again is one trial."""
    cached = dropped = 0
    for trials in joined.values():
        seen = [trial.output for trial in trials if trial and not trial.cached]
        for number, trial in enumerate(trials):
            if trial and trial.cached:
                cached += 1
                if trial.output in seen:
                    trials[number], dropped = None, dropped + 1
                seen.append(trial.output)
    if not cached:
        return []
    return [
        f"The tool's cache gave {cached:,} of the answers, which an earlier agent may have written"
        + f"; {dropped:,} only repeat another trial and count as missing" * bool(dropped)
        + ". Turn the cache off (promptfoo: --no-cache)."
    ]


def _graded(trials: list[Trial | None]) -> Graded:
    outcomes = "".join(_LETTERS[trial.outcome] if trial else MISSING for trial in trials)
    answered = [
        trial if letter not in (ERROR, SKIP) else None for trial, letter in zip(trials, outcomes, strict=True)
    ]
    names = dict.fromkeys(name for trial in answered if trial for name in trial.graders)
    graders = {
        IMPORTED + name: "".join(
            _LETTERS[trial.graders[name].outcome] if trial and name in trial.graders else MISSING
            for trial in answered
        )
        for name in names
    }
    result = Graded(outcomes, graders)
    if result.regraded(graders) == result and (graders or not outcomes.strip(SKIP)):
        return result
    return Graded(outcomes, {OVERALL: outcomes.replace(ERROR, MISSING).replace(SKIP, MISSING)})


def make_record(
    suite: Suite, header: Header, joined: Trials, models: list[str], hide: Callable[[str], str]
) -> Record:
    """The record of these cases. Outputs and reasons go to the run's ledger, with `hide` applied to reasons."""
    cases: dict[str, CaseResult] = {}
    with Ledger(suite.project, header["id"]) as ledger:
        for name, trials in sorted(joined.items()):
            case, result = suite.cases[name], _graded(trials)
            cases[name] = case_result(case, result)
            for number, trial in enumerate(trials):
                if trial and trial.outcome != "skip":
                    key = answer_key(name, case.digests.input, number)
                    ledger.put(key, _answer(trial, hide))
                    for grader, reason in _reasons(trial).items():
                        ledger.put(reason_key(key, grader), hide(reason))
    made = [trial for trials in joined.values() for trial in trials if trial and trial.outcome != "skip"]
    usage: Usage = {"calls": len(made)}
    if seconds := [trial.latency for trial in made if trial.latency is not None]:
        usage["seconds"] = round(sum(seconds), 6)
    if costs := [trial.cost for trial in made if trial.cost is not None]:
        usage["cost"] = round(sum(costs), 6)
    if models:
        usage["models"] = models
    return {**header, "usage": {"agent": usage}, "cases": cases}


def _answer(trial: Trial, hide: Callable[[str], str]) -> Answer:
    if trial.outcome == "error":
        return {"error": hide(trial.error or "the tool gave no reason")}
    answer: Answer = {"output": trial.output}
    if trial.cost is not None:
        answer["cost"] = trial.cost
    if trial.latency is not None:
        answer["seconds"] = trial.latency
    return answer


def _reasons(trial: Trial) -> dict[str, str]:
    if trial.outcome == "error":
        return {"agent": trial.error or "the tool gave no reason"}
    reasons = {
        IMPORTED + name: grade.reason or ("" if grade.score is None else f"scored {grade.score:g}")
        for name, grade in trial.graders.items()
        if grade.outcome != "pass"
    }
    if trial.outcome != "pass":
        reasons[OVERALL] = trial.error or next(filter(None, reasons.values()), "")
    return {name: reason for name, reason in reasons.items() if reason}
