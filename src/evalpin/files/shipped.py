"""Folders of the source tree that the wheel carries too: `evals`, `refund_agent` and `hooks`."""

from pathlib import Path


def shipped(name: str) -> Path:
    package = Path(__file__).parent.parent
    in_wheel = package / "_shipped"
    return (in_wheel if in_wheel.is_dir() else package.parent.parent) / name
