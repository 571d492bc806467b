"""The ways in which a call to an agent or a judge gives no answer."""

import os
import re
from collections.abc import Iterable


class Crashed(Exception):
    """The code under test failed or ran out of time."""


class Unavailable(Exception):
    """A rate limit or an outage, which says nothing about the code under test."""

    def __init__(self, message: str, retry_after: float | None = None, lasting: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        # Waiting will not help: a wrong key, say.
        self.lasting = lasting


class Again(Exception):
    """Another trial took this one down with it."""


class Stopped(Exception):
    """The work is being shut down; what was in flight has no outcome."""


class Secrets:
    """Keeps the values of credentials in the environment out of stored and shown text."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        named = set(names)
        self._values = sorted(
            (
                (value.strip(), name)
                for name, value in os.environ.items()
                if len(value.strip()) >= 8
                and (name in named or re.search("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", name.upper()))
            ),
            key=lambda secret: -len(secret[0]),
        )

    def hide(self, text: str) -> str:
        for value, name in self._values:
            text = text.replace(value, f"${name}")
        return text
