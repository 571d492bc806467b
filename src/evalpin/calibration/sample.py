"""Rows for a person to label, drawn from a run's outputs."""

import json
from typing import Any, NamedTuple

from evalpin.calibration.labels import labels_path, read_label, read_rows
from evalpin.errors import EvalpinError, Undecided
from evalpin.files.text import decode
from evalpin.files.write import write_whole
from evalpin.pins.digests import digest
from evalpin.pins.search import find_suite
from evalpin.pins.suite import Suite
from evalpin.runner.faults import Secrets
from evalpin.runs.ledger import Ledger, answer_key
from evalpin.runs.record import JUDGE
from evalpin.runs.store import Run
from evalpin.suite.layout import JudgeFiles


class Sample(NamedTuple):
    path: str
    ids: list[str]


def _candidates(judge_name: str, run: Run) -> list[tuple[str, int]]:
    """Cases and trials in the order of drawing: at random, each case once before any twice.

    Drawing by the judge's verdict, to even out the classes, would bias its TPR and TNR.
    """
    cases = run.record["cases"]
    graded = [name for name, case in cases.items() if JUDGE + judge_name in case["graders"]]
    drawn = [(name, trial) for name in graded or cases for trial in range(len(cases[name]["outcomes"]))]
    return sorted(drawn, key=lambda each: (each[1], digest(f"{run.record['id']}\0{each[0]}")))


def sample_rows(suite: Suite, judge: JudgeFiles, run: Run, wanted: int) -> Sample:
    """Add up to `wanted` new examples to the judge's labels, without a label and without its verdict."""
    project, record, path = suite.project, run.record, labels_path(judge.name)
    rows = read_rows(suite.snapshot, judge.name)
    file = project.inside(path)
    before = file.read_bytes() if file.exists() else b""
    if decode(before, path).lstrip()[:1] not in ("", "{"):
        raise EvalpinError(f"{path}:1: rows can be added only to JSON Lines", hint="write one {...} a line")
    cases = find_suite(project, record["pins"]["suite"], (record["uncommitted"], record["commit"])).cases
    seen, secrets = {row.item for row in rows.values()}, Secrets([judge.settings.get("api_key_env", "")])
    ledger = Ledger(project, record["id"])
    added: dict[str, dict[str, Any]] = {}
    at_hand = False
    for name, trial in _candidates(judge.name, run):
        answer = ledger.get(answer_key(name, record["cases"][name]["digests"][0], trial))
        if name not in cases or not answer or answer.get("output") is None:
            continue
        at_hand, case = True, cases[name]
        row = {
            **case.given,
            **{key: answer[key] for key in ("output", "messages", "tool_calls", "earlier") if key in answer},
        }
        if (expectation := case.grading.get("expectation")) is not None:
            row["expectation"] = expectation
        row = _hidden(row, secrets)
        item = read_label(row, f"{path}:1").item
        if item not in seen and f"{name}-{item[:6]}" not in rows:
            seen.add(item)
            added[f"{name}-{item[:6]}"] = row
        if len(added) == wanted:
            break
    if not at_hand:
        raise Undecided(
            f"the outputs of run `{record['name']}` are not on this machine",
            hint="run `evalpin run`, and sample from that run",
        )
    if added:
        end = "\r\n" if b"\r\n" in before else "\n"
        lines = [
            json.dumps({"id": name, "label": None, **added[name]}, ensure_ascii=False)
            for name in sorted(added)
        ]
        text = end * (bool(before) and not before.endswith(b"\n")) + end.join(lines) + end
        write_whole(file, before + text.encode())
    return Sample(path, sorted(added))


def _hidden(value: Any, secrets: Secrets) -> Any:
    """These rows are committed, and an agent may have repeated a key."""
    if isinstance(value, dict):
        return {_hidden(key, secrets): _hidden(each, secrets) for key, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, secrets) for each in value]
    return secrets.hide(value).encode(errors="replace").decode() if isinstance(value, str) else value
