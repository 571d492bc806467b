"""An agent behind a URL."""

import http.client
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

from evalpin.errors import EvalpinError, Undecided
from evalpin.files.text import MAX_BYTES
from evalpin.runner.faults import Crashed, Unavailable
from evalpin.runner.server import Server, TimedOut, Unreachable
from evalpin.runner.workspace import Workspace
from evalpin.suite.settings import CONFIG, AgentSettings

VARIABLE = r"\$\{(\w+)\}|\$(\w+)"
_OUTAGE, _MISDIRECTED = (408, 429, 502, 503, 504, 529), (401, 403, 404, 405, 407)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the headers, and so the credentials, to another host."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Service:
    def __init__(self, settings: AgentSettings, workspace: Workspace, timeout: float) -> None:
        self.settings, self.timeout = settings, timeout
        self.headers = {
            name: re.sub(VARIABLE, _variable, value) for name, value in settings.get("headers", {}).items()
        }
        self._server = Server(settings, workspace, timeout) if "start" in settings else None
        local = urlsplit(settings["url"]).hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = urllib.request.build_opener(
            _NoRedirects, urllib.request.ProxyHandler({} if local else None)
        )

    def version(self) -> str:
        try:
            return self._request(self.settings["version_url"], None, {}).decode(errors="replace").strip()
        except (Crashed, Unavailable) as fault:
            raise Undecided(
                f"`version_url` gave no version: {fault}", hint="start the service, then try again"
            ) from None

    @contextmanager
    def conversation(self) -> Iterator[Callable[[bytes, str], bytes]]:
        """A way to post the turns of one trial."""
        with self._server.visit() if self._server else nullcontext(self.settings["url"]) as url:
            yield lambda body, name: self._request(
                url, body, {"Content-Type": "application/json", "X-Conversation-Id": name}
            )

    def _request(self, url: str, body: bytes | None, headers: dict[str, str]) -> bytes:
        deadline = time.monotonic() + self.timeout
        try:
            request = urllib.request.Request(url, body, headers | self.headers)
            with self._opener.open(request, timeout=self.timeout) as response:
                data = bytearray()
                while chunk := response.read1(1 << 16):
                    data += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if len(data) > MAX_BYTES:
                        raise Crashed(f"answered with more than {MAX_BYTES >> 20} MiB")
                if response.length:
                    raise Unreachable("the connection closed in the middle of the answer")
                return bytes(data)
        except urllib.error.HTTPError as error:
            with error:
                status, wait = f"HTTP {error.code} {error.reason}", error.headers.get("Retry-After", "")
            if error.code in _OUTAGE:
                raise Unavailable(status, float(wait) if wait.isdecimal() else None) from None
            if error.code in _MISDIRECTED or error.code < 400:
                raise Unavailable(status, lasting=True) from None
            raise Crashed(status) from None
        except TimeoutError:
            raise TimedOut(f"timed out after {self.timeout:g} s") from None
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"the service cannot be reached: {getattr(error, 'reason', error)}") from None
        except ValueError:
            # Its text would hold the header's value.
            raise EvalpinError(f"{CONFIG}: `url` or a header is not valid HTTP", hint="correct it") from None


def _variable(found: re.Match[str]) -> str:
    name = found[1] or found[2]
    if name not in os.environ:
        raise EvalpinError(
            f"{CONFIG}: a header needs the variable {name}, which is not set", hint=f"export {name}"
        )
    return os.environ[name].strip()
