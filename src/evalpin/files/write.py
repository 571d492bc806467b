"""Writes that leave the old file or the new one, never a part."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

SCRATCH_SUFFIX = ".evalpin-tmp"


def write_whole(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    if isinstance(content, str):
        content = content.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(6).hex()}{SCRATCH_SUFFIX}")
    try:
        with scratch.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        with suppress(FileNotFoundError):
            scratch.unlink()
