"""What differs between the model APIs: the request, and where the reply's text is."""

from collections.abc import Callable
from typing import Any, NamedTuple

from evalpin.suite.settings import JudgeSettings

# Every model judge is sent these two. No pin covers them, so to change them is to change everyone's judges.
INSTRUCTION = (
    "Grade an answer as the user's message instructs. Reply with one JSON object and nothing else. It has two keys: "
    '"reason", a short explanation, then "passed", which is true if the answer is acceptable and false if not.'
)
# The reason comes first, so that the verdict follows from it.
SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "passed": {"type": "boolean"}},
    "required": ["reason", "passed"],
    "additionalProperties": False,
}
# Anthropic's API has no default.
_ANTHROPIC_MAX_TOKENS = 4096
_STOPS = dict.fromkeys(("length", "max_tokens"), "the reply was cut off; raise `max_tokens`") | dict.fromkeys(
    ("content_filter", "refusal"), "the model refused"
)


class Reply(NamedTuple):
    text: str
    # Why the text, whatever it says, is no verdict.
    fault: str | None
    input_tokens: Any
    output_tokens: Any


class Provider(NamedTuple):
    client: str
    body: Callable[[JudgeSettings, str, str], dict[str, Any]]
    endpoint: Callable[[Any], Any]
    reply: Callable[[Any], Reply]


def _fault(stop: str | None, *finished: str) -> str | None:
    return None if not stop or stop in finished else _STOPS.get(stop, f"the reply ended with `{stop}`")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return "" if content is None else str(content)


def _openai_body(settings: JudgeSettings, prompt: str, host: str) -> dict[str, Any]:
    body: dict[str, Any] = {
        "messages": [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "verdict", "strict": True, "schema": SCHEMA},
        },
    }
    if "max_tokens" in settings:
        # OpenAI's reasoning models refuse the old name, and some compatible servers ignore the new one.
        own = host.endswith((".openai.com", ".openai.azure.com"))
        body["max_completion_tokens" if own else "max_tokens"] = settings["max_tokens"]
    return body


def _openai_reply(data: Any) -> Reply:
    choice, usage = data["choices"][0], data.get("usage") or {}
    message = choice["message"]
    stop = "refusal" if message.get("refusal") else choice.get("finish_reason")
    text = _text(message.get("refusal") or message.get("content"))
    return Reply(
        text, _fault(stop, "stop", "eos"), usage.get("prompt_tokens"), usage.get("completion_tokens")
    )


def _anthropic_body(settings: JudgeSettings, prompt: str, _host: str) -> dict[str, Any]:
    return {
        "system": INSTRUCTION,
        "messages": [{"role": "user", "content": prompt}],
        "max_tokens": settings.get("max_tokens", _ANTHROPIC_MAX_TOKENS),
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    }


def _anthropic_reply(data: Any) -> Reply:
    usage, fault = data.get("usage") or {}, _fault(data.get("stop_reason"), "end_turn", "stop_sequence")
    return Reply(_text(data["content"]), fault, usage.get("input_tokens"), usage.get("output_tokens"))


# By the name of the SDK's module, which is also how its environment variables begin.
PROVIDERS = {
    "openai": Provider("OpenAI", _openai_body, lambda client: client.chat.completions, _openai_reply),
    "anthropic": Provider("Anthropic", _anthropic_body, lambda client: client.messages, _anthropic_reply),
}
