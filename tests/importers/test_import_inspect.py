import io
import json
import zipfile
from datetime import UTC, datetime

import pytest
from result_files import inspect_log, outcomes, read, refusal, sample, zstd_zip

BOOM = {"message": "RuntimeError('boom')"}


def span(name, second=0):
    return {
        "event": "span_begin",
        "type": "scorer",
        "name": name,
        "timestamp": f"2026-05-01T10:00:{second:02}Z",
    }


def test_header_and_trials(tmp_path):
    usage = {"a": {"total_cost": 0.25}, "b": {"total_cost": 0.5}}
    log = inspect_log(sample("a", 2, {"match": "I"}), sample("a", 1, model_usage=usage, total_time=1.5))
    found = read(tmp_path, log)
    assert [(t.trial, t.outcome, t.cost, t.latency) for t in found.trials] == [
        (0, "pass", 0.75, 1.5),
        (1, "fail", None, None),
    ]
    assert (found.commit, found.dirty, found.expected_trials, found.aborted) == ("abc1234", True, 2, False)
    assert found.models == ["mock/m"]
    assert found.created == datetime(2026, 5, 1, 8, tzinfo=UTC)
    assert (found.trials[0].output, found.trials[0].graders["match"].reason) == ("hello", "why")


def test_archives_read_like_json(tmp_path):
    samples = [sample("a"), sample("b", scores={"match": "I"})]
    members = [("header.json", inspect_log()), *((f"samples/{n}.json", s) for n, s in enumerate(samples))]
    deflated = io.BytesIO()
    with zipfile.ZipFile(deflated, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members:
            archive.writestr(name, json.dumps(value))
    expected = read(tmp_path, inspect_log(*samples))
    assert read(tmp_path, zstd_zip(members)) == read(tmp_path, deflated.getvalue()) == expected


def test_last_copy_of_a_member_counts_and_names_are_no_paths(tmp_path):
    name = "samples/../../escaped.json"
    (folder := tmp_path / "a" / "b").mkdir(parents=True)
    members = [("header.json", inspect_log()), (name, sample("a", error=BOOM)), (name, sample("a"))]
    assert outcomes(read(folder, zstd_zip(members))) == {"a": ["pass"]}
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["results"]


@pytest.mark.parametrize(
    "content",
    [
        inspect_log(sample("a"), status="error"),
        inspect_log(sample("a"), results={"total_samples": 2}),
        inspect_log(sample("a"), sample("b", scores={}, error={"message": "CancelledError()"})),
        zstd_zip([("_journal/start.json", {"eval": {}}), ("samples/a.json", sample("a"))]),
    ],
    ids=["error", "short", "cancelled", "killed"],
)
def test_unfinished_runs(tmp_path, content):
    found = read(tmp_path, content)
    assert found.aborted and outcomes(found) == {"a": ["pass"]}


def test_crashes_outages_and_skips(tmp_path):
    log = inspect_log(
        sample("agent", scores={}, error=BOOM),
        sample("agent, scored anyway", error=BOOM, events=[{"event": "error"}, span("match")]),
        sample("first scorer", scores={}, error=BOOM, events=[span("judge"), {"event": "error"}]),
        sample("second scorer", error=BOOM),
        sample("nan", scores={"match": "C", "judge": float("nan")}),
        sample("no scorer", scores={}),
        sample("invalid", invalidation={"reason": "bad sandbox"}),
        results={"early_stopping": {"early_stops": [{"id": "stopped", "epoch": 1}]}},
    )
    assert outcomes(read(tmp_path, log)) == {
        "agent": ["error"],
        "agent, scored anyway": ["error"],
        "stopped": ["skip"],
    } | {case: ["ungraded"] for case in ("first scorer", "second scorer", "nan", "no scorer", "invalid")}


@pytest.mark.parametrize("value", [0.7, 1, "P", "0.7", {"style": 0.7}])
def test_numbers_need_a_threshold(tmp_path, value):
    log = inspect_log(sample("a", scores={"tone": value}))
    assert "--threshold" in refusal(tmp_path, log)
    assert outcomes(read(tmp_path, log, threshold=0.5)) == {"a": ["pass"]}
    assert outcomes(read(tmp_path, log, threshold=1.1)) == {"a": ["fail"]}


def test_thresholds_by_scorer(tmp_path):
    log = inspect_log(sample("a", scores={"tone": 0.7, "stars": 3}))
    graders = read(tmp_path, log, threshold={"stars": 4, "*": 0.7}).trials[0].graders
    assert {name: grade.outcome for name, grade in graders.items()} == {"tone": "pass", "stars": "fail"}
    assert "`tone` gave" in refusal(tmp_path, log, threshold={"stars": 4})
    assert "`star`" in refusal(tmp_path, log, threshold={"star": 4, "*": 0.7})
    assert "finite" in refusal(tmp_path, log, threshold=float("nan"))
    assert "neither a verdict" in refusal(tmp_path, inspect_log(sample("a", scores={"tone": "polite"})))


def test_positions_are_joined_by_input_only(tmp_path):
    log = inspect_log(
        sample(1, input=[{"id": "x", "role": "user", "content": "hi"}]), sample(2, scores={"m": "I"})
    )
    ids = {"hi": "2", "ask 2": "1"}
    found = read(tmp_path, log, known_ids=["1", "2"], id_of_input=lambda given: ids.get(str(given)))
    assert outcomes(found) == {"1": ["fail"], "2": ["pass"]}
    assert "only a position" in refusal(tmp_path, log, known_ids=["1", "2"])
    assert "different tests" in refusal(tmp_path, log, id_of_input=lambda _: "same")
    assert outcomes(read(tmp_path, log, id_pattern="(.+)")) == {"1": ["pass"], "2": ["fail"]}
    assert list(outcomes(read(tmp_path, inspect_log(sample(10), sample(20))))) == ["10", "20"]


def test_a_log_that_was_scored_again(tmp_path):
    ended = "2026-05-01T10:00:01Z"
    events = [span("tone"), span("tone1", 30)]
    log = inspect_log(sample("a", scores={"tone": "I", "tone1": "C"}, events=events, completed_at=ended))
    assert "--variant rescored" in refusal(tmp_path, log)
    old, new = (read(tmp_path, log, variant=name) for name in ("original", "rescored"))
    assert (outcomes(old), old.commit) == ({"a": ["fail"]}, "abc1234")
    assert (outcomes(new), new.commit, list(new.trials[0].graders)) == ({"a": ["pass"]}, None, ["tone"])
    overwritten = inspect_log(sample("a", events=[span("match", 30)], completed_at=ended))
    assert read(tmp_path, overwritten).commit is None
