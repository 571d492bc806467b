"""pydantic-evals reports, as `EvaluationReportAdapter.dump_json` writes them."""

import re
from typing import Any

from evalpin.runs.importers.identity import POSITIONAL, Row, identify
from evalpin.runs.importers.results import Grade, Options, Results, Trial
from evalpin.runs.importers.values import flag, number, quoted, words
from evalpin.runs.importers.verdicts import Thresholds, add_grade, graded, verdict

_REPEAT = re.compile(r" \[(\d+)/(\d+)\]\Z")
_UNNAMED = re.compile(r"Case \d+")
_LABELS = {"pass": True, "passed": True, "fail": False, "failed": False}


def read_json(report: Any, path: str, options: Options, bars: Thresholds) -> Results:
    rows, repeats = [], set()
    for crashed, entries in ((False, report["cases"]), (True, report.get("failures") or ())):
        for entry in entries:
            where = f"{path} (case {quoted(entry['name'])})"
            trial = (
                Trial(outcome="error", error=words(entry.get("error_message")))
                if crashed
                else graded(_graders(entry, bars, where))
            )
            trial.output, trial.latency = entry.get("output"), number(entry.get("task_duration"))
            trial.cost = number((entry.get("metrics") or {}).get("cost"))
            name = words(entry.get("source_case_name") or entry["name"])
            row = Row(where, trial, name, inputs=(entry.get("inputs"),), source=name)
            if entry.get("source_case_name") and (repeat := _REPEAT.search(entry["name"])):
                row.number = int(repeat[1]) - 1
                repeats.add(int(repeat[2]))
            row.doubt = POSITIONAL if _UNNAMED.fullmatch(name or "") else None
            rows.append(row)
    return Results("pydantic-evals", identify(rows, options, path), max(repeats, default=None))


def _graders(entry: Any, bars: Thresholds, where: str) -> dict[str, Grade]:
    assertions = entry["assertions"]
    graders = {
        name: Grade(verdict(flag(each["value"])), words(each.get("reason")))
        for name, each in assertions.items()
    }
    for name, each in (entry.get("scores") or {}).items():
        score, source = number(each["value"]), each.get("source")
        # An evaluator that returns both a score and an assertion has given its own verdict.
        own = [key for key, other in assertions.items() if source and other.get("source") == source]
        if name in bars.bars or not own:
            add_grade(graders, name, bars.grade(name, score, words(each.get("reason")), where))
        elif len(own) == 1 and graders[own[0]].score is None:
            graders[own[0]].score = score
    for name, each in (entry.get("labels") or {}).items():
        if (passed := _LABELS.get(str(each["value"]).lower())) is not None:
            add_grade(graders, name, Grade(verdict(passed), words(each.get("reason"))))
    for failure in entry.get("evaluator_failures") or ():
        add_grade(graders, str(failure["name"]), Grade("ungraded", words(failure.get("error_message"))))
    return graders
