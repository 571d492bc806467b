"""A judge that is a model, asked through its provider's SDK."""

import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import parse_json
from evalpin.runner.faults import Crashed, Secrets, Unavailable
from evalpin.runner.models_providers import PROVIDERS, Reply
from evalpin.runs.ledger import Verdict
from evalpin.suite.layout import JudgeFiles

_RESERVED = ("model", "messages", "stream")


class Model:
    """Threads may share it. It tries once: `Bench.call` does the retrying."""

    def __init__(self, judge: JudgeFiles, timeout: float) -> None:
        self._settings = settings = judge.settings
        sdk, _, self._name = settings["model"].partition("/")
        self._provider = PROVIDERS[sdk]
        self._variable = settings.get("api_key_env", f"{sdk.upper()}_API_KEY")
        self._hide = Secrets([self._variable]).hide
        if reserved := [key for key in _RESERVED if key in settings.get("settings", {})]:
            raise EvalpinError(f"{judge.source}: `settings` cannot set `{reserved[0]}`", hint="remove it")
        base_url = settings.get("base_url") or os.environ.get(f"{sdk.upper()}_BASE_URL") or None
        key = self._key(judge, needed="api_key_env" in settings or not base_url)
        self._sdk = import_module(sdk)
        try:
            self._client = getattr(self._sdk, self._provider.client)(
                api_key=key,
                base_url=base_url,
                timeout=timeout,
                max_retries=0,
                # A redirect would take the key, and the outputs, to a host that no setting names.
                http_client=self._sdk.DefaultHttpxClient(follow_redirects=False),
            )
        except Exception as fault:
            raise EvalpinError(
                f"{judge.source}: judge `{judge.name}` has no usable client: {self._hide(str(fault))}",
                hint="correct `base_url`, or the proxy settings in the environment",
            ) from None
        self._host = self._client.base_url.host
        # An answer that every further call would get too.
        self._refused: str | None = None

    def _key(self, judge: JudgeFiles, needed: bool) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w{0,63}", self._variable, re.ASCII):
            raise EvalpinError(
                f"{judge.source}: `api_key_env` is not the name of a variable",
                hint="keep the key in an environment variable, and put that variable's name here",
            )
        key = os.environ.get(self._variable, "").strip()
        if not key and needed:
            raise EvalpinError(
                f"judge `{judge.name}` needs a key, and {self._variable} is not set",
                hint=f"export {self._variable}, or name another variable as `api_key_env` in {judge.source}",
            )
        if not re.fullmatch("[!-~]*", key):
            raise EvalpinError(f"{self._variable} holds a character that no key has", hint="set it again")
        # Local servers want no key, but the SDKs do.
        return key or "none"

    def _body(self, prompt: str) -> dict[str, Any]:
        settings = self._settings
        body = self._provider.body(settings, prompt.encode(errors="replace").decode(), self._host)
        if "temperature" in settings:
            body["temperature"] = settings["temperature"]
        for name, value in settings.get("settings", {}).items():
            if name == "output_config" and isinstance(value, dict):
                body[name] = body.get(name, {}) | value
            elif value is False and name in ("response_format", "output_config"):
                body.pop(name, None)
            else:
                body[name] = value
        return body

    def ask(self, prompt: str) -> Verdict:
        if self._refused:
            raise Unavailable(self._refused, lasting=True)
        body = self._body(prompt)
        named = {key: body.pop(key) for key in ("messages", "max_tokens") if key in body}
        endpoint = self._provider.endpoint(self._client).with_raw_response
        try:
            response = endpoint.create(model=self._name, **named, extra_body=body).http_response
        except self._sdk.APIStatusError as error:
            raise self._status_fault(error.response) from None
        except self._sdk.APITimeoutError:
            raise Unavailable(f"{self._host} gave no reply in {self._client.timeout:g} s") from None
        except self._sdk.APIError as error:
            raise Unavailable(
                f"{self._host} cannot be reached: {self._brief(error.__cause__ or error)}"
            ) from None
        try:
            data = response.json()
            reply = self._provider.reply(data)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Gateways report an outage upstream with status 200.
            raise Unavailable(f"{self._host} sent no model's reply: {self._brief(response.text)}") from None
        verdict = self._verdict(reply)
        if isinstance(data.get("model"), str) and data["model"]:
            verdict["model"] = self._brief(data["model"])
        if all(type(tokens) is int and tokens >= 0 for tokens in (reply.input_tokens, reply.output_tokens)):
            verdict["input_tokens"], verdict["output_tokens"] = reply.input_tokens, reply.output_tokens
            if price := self._settings.get("price"):
                verdict["cost"] = (
                    price["input"] * reply.input_tokens + price["output"] * reply.output_tokens
                ) / 1e6
        return verdict

    def _verdict(self, reply: Reply) -> Verdict:
        found = None if reply.fault else parse_verdict(reply.text)
        if found is None:
            cause = reply.fault or ("no verdict in the reply" if reply.text.strip() else "the reply is empty")
            return {"passed": None, "reason": f"{cause}: {self._brief(reply.text)}".removesuffix(": ")}
        found["reason"] = self._hide(found.get("reason", "")).encode(errors="replace").decode()
        return found

    def _brief(self, text: object) -> str:
        return " ".join(self._hide(str(text)).split())[:300].encode(errors="replace").decode()

    def _status_fault(self, response: Any) -> Exception:
        status, text = response.status_code, response.text
        said = text
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            said = response.json()["error"]["message"]
        # The answer to a wrong key quotes part of it.
        detail = f"it did not accept the key in {self._variable}" if status == 401 else self._brief(said)
        message = f"HTTP {status} from {self._host}: {detail}".removesuffix(": ")
        if status in (401, 402, 404) or status < 400 or (status == 429 and "insufficient_quota" in text):
            self._refused = message
            return Unavailable(message, lasting=True)
        if status in (408, 409, 429) or status >= 500:
            lasting = response.headers.get("x-should-retry") == "false"
            return Unavailable(message, _retry_after(response.headers), lasting)
        return Crashed(message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) / per_second)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def parse_verdict(text: str) -> Verdict | None:
    """The whole reply must be the object: one found amid prose may be a quotation of the agent's output."""
    text = text.strip()
    if text.startswith("<think>"):
        # Reasoning models on local servers begin so.
        text = text.partition("</think>")[2].strip()
    if text.startswith("```") and text.endswith("```"):
        text = text[3:-3].removeprefix("json").removeprefix("JSON")
    try:
        fields = parse_json(text, "reply")
    except (EvalpinError, UnicodeError):
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("passed"), bool):
        return None
    return {"passed": fields["passed"], "reason": str(fields.get("reason") or "")}
