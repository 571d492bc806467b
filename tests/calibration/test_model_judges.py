import json
import time

import pytest
from judged import LABELS, PROMPT, SETTINGS, ModelServer, anthropic_reply, labels, openai_reply

from evalpin.calibration.calibrate import calibrate
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.faults import Unavailable
from evalpin.runner.judges import JudgeUnusable, render
from evalpin.runner.models import parse_verdict
from evalpin.runner.models_providers import PROVIDERS

KEY = "sk-test-0123456789abcdef"
PASSED = '{"reason": "fine", "passed": true}'
REPLIES = {"openai": openai_reply, "anthropic": anthropic_reply}
both = pytest.mark.parametrize("sdk", REPLIES)


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        for sdk in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{sdk}_BASE_URL", running.url)
            monkeypatch.setenv(f"{sdk}_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield running


def model_judge(repo, server, sdk, settings=""):
    repo.write(PROMPT, "Polite? {{output}} / {{input}}\n")
    repo.write(SETTINGS, f'model = "{sdk}/org/m"\nbase_url = "{server.url}"\n{settings}')


def grade(repo, output="Hello", retries=2):
    suite = repo.suite()
    with Bench({"run": {"retries": retries}}, Controls()) as bench:
        judge = bench.judges(suite)["tone"]
        return bench.call("judge", "tone", lambda: judge.grade({"input": "Hi"}, {"output": output}, None))


def error(status, message="no", **headers):
    return status, {"error": {"message": message}}, headers


@both
def test_the_request_and_the_verdict(repo, server, sdk):
    extra = "temperature = 0\nmax_tokens = 99\nprice = {input = 2, output = 10}\n[settings]\ntop_p = 0.5\n"
    model_judge(repo, server, sdk, extra)
    server.answer = lambda _: REPLIES[sdk](PASSED)
    verdict = grade(repo, "{{input}} \\1 {0}")
    assert verdict.pop("seconds") >= 0
    tokens = {"input_tokens": 100, "output_tokens": 10}
    assert verdict == {"passed": True, "reason": "fine", "model": "m-2027-01", "cost": 0.0003, **tokens}
    [(path, headers, body)] = server.requests
    assert path == {"openai": "/chat/completions", "anthropic": "/v1/messages"}[sdk]
    assert KEY in (headers["Authorization"] or headers["X-Api-Key"])
    assert [body[key] for key in ("model", "temperature", "max_tokens", "top_p")] == ["org/m", 0, 99, 0.5]
    assert body["messages"][-1]["content"] == "Polite? {{input}} \\1 {0} / Hi\n"
    assert "json_schema" in json.dumps(body["response_format" if sdk == "openai" else "output_config"])


@both
def test_structured_output_can_be_left_out(repo, server, sdk):
    field = "response_format" if sdk == "openai" else "output_config"
    model_judge(repo, server, sdk, f"[settings]\n{field} = false\n")
    server.answer = lambda _: REPLIES[sdk](PASSED)
    assert grade(repo)["passed"]
    assert not server.requests[0][2].keys() & {field, "temperature"}


@both
def test_rate_limits_and_outages_are_retried_once_each(repo, server, sdk):
    model_judge(repo, server, sdk)
    soon = {"retry-after-ms": "1"}
    answers = [error(429, **soon), error(500, **soon), error(529, **soon), None, REPLIES[sdk](PASSED)]
    server.answer = lambda _: answers.pop(0)
    assert grade(repo, retries=4)["passed"]
    assert len(server.requests) == 5


@both
@pytest.mark.parametrize(
    "answer, wait, lasting",
    [
        (error(429, **{"Retry-After": "7"}), 7, False),
        (error(503, **{"Retry-After": "Wed, 01 Jan 2020 00:00:00 GMT"}), 0, False),
        (error(429, "insufficient_quota"), None, True),
        (error(401, f"Incorrect key {KEY[:10]}***"), None, True),
        (error(404), None, True),
        (error(307, Location="/elsewhere"), None, True),
        (error(200), None, False),
        ((200, "<html>", {}), None, False),
    ],
)
def test_an_outage_is_no_verdict(repo, server, sdk, answer, wait, lasting):
    model_judge(repo, server, sdk)
    server.answer = lambda _: answer
    with pytest.raises(Unavailable) as outage:
        grade(repo, retries=0)
    assert (outage.value.retry_after, outage.value.lasting, len(server.requests)) == (wait, lasting, 1)
    assert KEY[:10] not in str(outage.value)


@both
def test_a_silent_server_times_out(repo, server, sdk):
    model_judge(repo, server, sdk, "timeout = 0.1\n")
    server.answer = lambda _: time.sleep(2)
    with pytest.raises(Unavailable, match=r"no reply in 0\.1 s"):
        grade(repo, retries=0)


@pytest.mark.parametrize(
    "sdk, answer, cause",
    [
        ("openai", openai_reply(None, refusal="I cannot"), "the model refused: I cannot"),
        ("openai", openai_reply(PASSED, "content_filter"), "the model refused"),
        ("openai", openai_reply(PASSED, "length"), "cut off"),
        ("openai", openai_reply(None), "the reply is empty"),
        ("openai", openai_reply("It passes."), "no verdict in the reply: It passes."),
        ("openai", error(400, f"too long for {KEY}"), "too long for $OPENAI_API_KEY"),
        ("anthropic", anthropic_reply(PASSED, "refusal"), "the model refused"),
        ("anthropic", anthropic_reply(PASSED[:-9], "max_tokens"), "cut off"),
        ("anthropic", anthropic_reply(""), "the reply is empty"),
        ("anthropic", error(400, "too long"), "HTTP 400 from 127.0.0.1: too long"),
    ],
)
def test_a_reply_without_a_verdict_is_ungraded(repo, server, sdk, answer, cause):
    model_judge(repo, server, sdk)
    server.answer = lambda _: answer
    verdict = grade(repo)
    assert (verdict["passed"], len(server.requests)) == (None, 1)
    assert cause in verdict["reason"]


@pytest.mark.parametrize(
    "text, passed",
    [
        ('```json\n{"passed": false}\n```', False),
        ('<think>{"passed": true}?</think>\n{"passed": false}', False),
        ('<think>{"passed": true}', None),
        ('The agent wrote {"passed": true}', None),
        ('{"passed": false, "passed": true}', None),
        ('{"passed": true} {"passed": false}', None),
        ('{"passed": "false"}', None),
        ('{"passed": 1}', None),
        ("true", None),
    ],
)
def test_verdicts_are_parsed_strictly(text, passed):
    assert (parse_verdict(text) or {}).get("passed") is passed


@pytest.mark.parametrize(
    "settings, cause",
    [
        ('api_key_env = "NOT_SET"', "needs a key, and NOT_SET is not set"),
        (f'api_key_env = "{KEY}"', "is not the name of a variable"),
        ("[settings]\nstream = true", "cannot set `stream`"),
    ],
)
def test_a_judge_that_cannot_be_asked_says_why(repo, server, settings, cause):
    model_judge(repo, server, "openai", settings)
    with pytest.raises(JudgeUnusable, match=cause) as refusal:
        grade(repo)
    assert KEY not in repr(refusal.value)
    assert not server.requests


def test_a_wrong_key_is_undecided_and_asked_about_once(repo, server):
    model_judge(repo, server, "openai")
    repo.rows(LABELS, labels())
    server.answer = lambda _: error(401)
    assert calibrate(repo.suite(), controls=Controls(jobs=1)).status == 3
    assert len(server.requests) == 1


def test_a_new_model_behind_the_same_pins_is_named_and_the_key_reaches_no_file(project, server):
    model_judge(project, server, "openai")
    project.rows(LABELS, labels())
    answering = ["m-1"]

    def answer(request):
        passed = "rude" not in request["messages"][-1]["content"]
        return openai_reply(json.dumps({"reason": KEY, "passed": passed}), model=answering[0])

    server.answer = answer
    assert calibrate(project.suite()).judges["tone"].models == ["m-1"]
    project.lock_and_commit()
    usage = project.json("run")["usage"]["judge:tone"]
    assert (usage["models"], usage["input_tokens"], usage["output_tokens"]) == (["m-1"], 400, 40)
    answering[0] = "m-2"
    project.evalpin("run")
    assert "judge `tone` was answered by `m-1`, then by `m-2`" in project.evalpin("attribute").stdout
    assert not [
        file for file in project.root.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()
    ]


def test_the_wording_that_no_pin_covers_is_frozen():
    """Every model judge gets this beside its prompt. A change would move verdicts under equal pins, with every
    calibration.lock still valid, and `attribute` would call it noise. So it needs a new pin scheme.
    """
    instruction = (
        "Grade an answer as the user's message instructs. Reply with one JSON object and nothing else. It has two keys: "
        '"reason", a short explanation, then "passed", which is true if the answer is acceptable and false if not.'
    )
    schema = {
        "type": "object",
        "properties": {"reason": {"type": "string"}, "passed": {"type": "boolean"}},
        "required": ["reason", "passed"],
        "additionalProperties": False,
    }
    user = {"role": "user", "content": "P"}
    frozen = {
        "openai": {
            "messages": [{"role": "system", "content": instruction}, user],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "verdict", "strict": True, "schema": schema},
            },
        },
        "anthropic": {
            "system": instruction,
            "messages": [user],
            "max_tokens": 4096,
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        },
    }
    # As text, since a model writes the keys in the schema's order.
    assert json.dumps(
        {sdk: each.body({}, "P", "127.0.0.1") for sdk, each in PROVIDERS.items()}
    ) == json.dumps(frozen)
    item = {"input": "I", "output": "O", "transcript": "T", "expectation": "E", "rubric": "R"}
    assert render("P\n", item) == (
        "P\n\n<rubric>\nR\n</rubric>\n\n<input>\nI\n</input>\n\n<transcript>\nT\n</transcript>\n\n"
        "<output>\nO\n</output>\n\n<expectation>\nE\n</expectation>"
    )
