"""An agent's reply in one form, whichever SDK shaped it."""

import json
import math
from contextlib import suppress
from hashlib import sha256
from typing import Any

from evalpin.files.json_text import canonical
from evalpin.runner.faults import Crashed
from evalpin.runs.ledger import Answer


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode
ANSWER_KEYS = ("output", "tool_calls", "messages")
# Any sum of costs below this is a finite number.
MOST_COST = 1e15


def from_printed(data: bytes, *keys: str) -> Any:
    """What a command or a service answered: JSON where it is, else the text.

    Log lines may come before a last line that is an object with one of `keys`.
    """
    text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").removesuffix("\n")
    for whole, part in ((True, text), (False, text.rstrip().rpartition("\n")[2])):
        with suppress(ValueError, RecursionError):
            value = _decode(part)
            named = isinstance(value, dict) and not value.keys().isdisjoint(keys)
            return value if named or (whole and isinstance(value, str)) else text
    return text


def read_answer(reply: Any) -> Answer:
    if reply is None:
        raise Crashed("it returned None; an answer is text, or an object with `output`")
    if not isinstance(reply, dict) or reply.keys().isdisjoint(ANSWER_KEYS):
        return {"output": reply}
    messages = reply.get("messages") or []
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise Crashed("`messages` must be a list of objects")
    calls = reply.get("tool_calls")
    if calls is None:
        calls = [call for message in messages for call in _calls_in(message)]
    if not isinstance(calls, list):
        raise Crashed("`tool_calls` must be a list")
    if "output" not in reply and not calls:
        raise Crashed(f"the answer has no `output`; its keys are {', '.join(reply)}")
    answer: Answer = {"output": "" if reply.get("output") is None else reply["output"]}
    if calls:
        answer["tool_calls"] = [_tool_call(call) for call in calls]
    if messages:
        answer["messages"] = messages
    if type(reply.get("cost")) in (int, float) and 0 <= reply["cost"] < MOST_COST:
        answer["cost"] = reply["cost"]
    if reply.get("model"):
        answer["model"] = str(reply["model"])
    return answer


def _calls_in(message: dict[str, Any]) -> list[Any]:
    """The tool calls in a message of OpenAI's or Anthropic's form."""
    content = message.get("content")
    blocks = [message, *(content if isinstance(content, list) else [])]
    inline = [
        block
        for block in blocks
        if isinstance(block, dict) and block.get("type") in ("tool_use", "function_call")
    ]
    listed = message.get("tool_calls")
    return listed if isinstance(listed, list) and listed else inline


def _tool_call(call: Any) -> dict[str, Any]:
    call = {"name": call} if isinstance(call, str) else call
    call = call["function"] if isinstance(call, dict) and isinstance(call.get("function"), dict) else call
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise Crashed("each tool call needs a `name`")
    arguments: Any = next(
        (call[key] for key in ("arguments", "args", "input") if call.get(key) is not None), {}
    )
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = _decode(arguments)
    return {"name": call["name"], "arguments": arguments}


def join_turns(turns: list[Answer]) -> Answer:
    answer = turns[-1]
    if len(turns) > 1:
        answer["earlier"] = [_content(turn) for turn in turns[:-1]]
        if costs := [turn["cost"] for turn in turns if "cost" in turn]:
            answer["cost"] = sum(costs)
    return answer


def _content(answer: Answer) -> dict[str, Any]:
    return {
        key: value for key, value in answer.items() if key in ("output", "tool_calls", "messages", "earlier")
    }


def answer_digest(answer: Answer) -> str:
    """Of all that a grader sees of an answer."""
    return sha256(canonical(_content(answer)).encode(errors="surrogatepass")).hexdigest()


def tool_calls(answer: Answer) -> list[dict[str, Any]]:
    """Of all turns, in order."""
    return [call for turn in answer.get("earlier", []) for call in turn.get("tool_calls", [])] + answer.get(
        "tool_calls", []
    )


def transcript(inputs: list[Any], answer: Answer) -> str:
    """The conversation, a `role: content` a message."""
    lines = []
    for given, turn in zip(inputs, [*answer.get("earlier", []), dict(answer)], strict=True):
        said = [f"user: {text_of(given)}"]
        messages = turn.get("messages", [])
        if not any(map(_calls_in, messages)):
            said += map(_call_line, turn.get("tool_calls", []))
        for message in messages:
            if message.get("content") not in (None, ""):
                said.append(f"{message.get('role', 'assistant')}: {text_of(message['content'])}")
            elif "output" in message:
                said.append(f"tool: {text_of(message['output'])}")
            if not isinstance(message.get("content"), list):
                with suppress(Crashed):
                    said += (_call_line(_tool_call(call)) for call in _calls_in(message))
        reply = f"assistant: {text_of(turn['output'])}"
        # Some agents return the whole exchange as their messages.
        lines += said[said[0] in said[1:] :] + [reply] * (said[-1] != reply)
    return "\n".join(lines)


def _call_line(call: dict[str, Any]) -> str:
    return f"tool_call: {call['name']} {text_of(call['arguments'])}"
