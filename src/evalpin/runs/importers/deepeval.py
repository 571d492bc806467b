"""DeepEval test runs."""

import re
from typing import Any

from evalpin.runs.importers.identity import POSITIONAL, Row, doubt_shared_names, identify
from evalpin.runs.importers.results import Grade, Options, Results
from evalpin.runs.importers.values import flag, moment, number, words
from evalpin.runs.importers.verdicts import Thresholds, add_grade, graded, verdict

# Under pytest, an unnamed case takes the name of its test.
_UNNAMED = re.compile(r"(conversational_)?test_case_\d+|\w+\[[A-Za-z_]+\d+(-\d+)*\]")
_STAMP = re.compile(r"(\d{8})_(\d{6})(_\d+)?(\.json)?\Z")


def read_json(document: Any, path: str, options: Options, bars: Thresholds) -> Results:
    run = document.get("testRunData", document)
    entries = [*(run.get("testCases") or ()), *(run.get("conversationalTestCases") or ())]
    rows = []
    for place, entry in sorted(enumerate(entries, 1), key=lambda each: each[1].get("order") or 0):
        where = f"{path} (test case {place})"
        graders: dict[str, Grade] = {}
        for metric in entry.get("metricsData") or ():
            add_grade(graders, str(metric["name"]), _grade(metric, bars, where))
        trial = graded(graders)
        trial.output = entry.get("actualOutput", entry.get("turns"))
        trial.cost, trial.latency = number(entry.get("tokenCost")), number(entry.get("completionTime"))
        name, given = words(entry.get("name")), entry.get("input", entry.get("scenario"))
        row = Row(where, trial, name, inputs=(given,), caption=True)
        row.source = hash(repr((given, entry.get("expectedOutput"), entry.get("context"))))
        row.doubt = POSITIONAL if _UNNAMED.fullmatch(name or "") else None
        rows.append(row)
    known = set(options.known_ids)
    for row in rows:
        # A simulated user words the input anew in each trial.
        if row.name in known and not row.doubt:
            row.source = row.name
    doubt_shared_names(rows)
    stamp = _STAMP.search(path)
    created = moment(f"{stamp[1]}T{stamp[2]}") if stamp else None
    return Results("deepeval", identify(rows, options, path), created=created)


def _grade(metric: Any, bars: Thresholds, where: str) -> Grade:
    score, reason = number(metric.get("score")), words(metric.get("reason"))
    if metric.get("error") is not None or score is None:
        return Grade("ungraded", words(metric.get("error")))
    if metric.get("success") is None:
        return bars.grade(str(metric["name"]), score, reason, where)
    return Grade(verdict(flag(metric["success"])), reason, score)
