"""The errors that reach the user as a message and an exit status."""


class EvalpinError(Exception):
    """Bad usage or input. The message says where and what; the hint says what to type next."""

    status = 2

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return self.message


class Undecided(EvalpinError):
    """The input is fine, but the evidence for an answer is not at hand."""

    status = 3
