"""Writes that leave the old file or the new one, never a part."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

SCRATCH_SUFFIX = ".evalpin-tmp"


def write_whole(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    if isinstance(content, str):
        content = content.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{crc32(os.fsencode(path.name)):08x}-"
    scratch = path.with_name(f"{stem}{os.urandom(4).hex()}{SCRATCH_SUFFIX}")
    try:
        with scratch.open("wb") as file:
            with suppress(FileNotFoundError):
                scratch.chmod(stat.S_IMODE(path.stat().st_mode))
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as fault:
        # Another writer of this file finished meanwhile and swept the scratch file up: its content stands.
        if not (isinstance(fault, FileNotFoundError) and path.exists()):
            raise OSError(fault.errno, fault.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            scratch.unlink()
    # What a writer of this file left when it was killed.
    for name in os.listdir(path.parent):
        if name.startswith(stem) and name.endswith(SCRATCH_SUFFIX):
            with suppress(OSError):
                (path.parent / name).unlink()
