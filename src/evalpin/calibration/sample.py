"""Rows for a person to label, drawn from a run's outputs."""

import json
from itertools import chain, zip_longest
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
from evalpin.runs.record import FAIL, JUDGE, PASS
from evalpin.runs.store import Run
from evalpin.suite.layout import JudgeFiles


class Sample(NamedTuple):
    path: str
    ids: list[str]


def _candidates(judge_name: str, run: Run) -> list[tuple[str, int]]:
    """Cases and trials in the order of drawing: each case once before any twice, passes and fails in turn."""
    cases = run.record["cases"]
    asked = {name: case["graders"].get(JUDGE + judge_name) for name, case in cases.items()}
    if not any(asked.values()):
        asked = {name: case["outcomes"] for name, case in cases.items()}
    classes: dict[str, list[tuple[int, str, str, int]]] = {}
    for name, letters in asked.items():
        for trial, letter in enumerate(letters or ""):
            rank = (letters or "").count(letter, 0, trial)
            order = digest(f"{run.record['id']}\0{name}\0{trial}")
            classes.setdefault(letter, []).append((rank, order, name, trial))
    fails, passes = (sorted(classes.pop(letter, [])) for letter in (FAIL, PASS))
    drawn = chain(*zip_longest(fails, passes), sorted(chain(*classes.values())))
    return [each[2:] for each in drawn if each]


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
        # In the order of drawing, every other row would be one that the judge failed.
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
