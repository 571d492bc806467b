from evalpin.cli.commands import verify
from evalpin.cli.parameters import AsJson


def command(*, as_json: AsJson = False) -> None:
    """Show what differs from the lock, and what to do next."""
    verify.command(as_json=as_json)
