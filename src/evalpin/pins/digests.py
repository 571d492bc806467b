"""The digest scheme. Pins are stored for years: nothing here may change what it gives for the same content."""

import codecs
from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import chain

from evalpin.errors import EvalpinError
from evalpin.files.text import MAX_BYTES
from evalpin.git.snapshot import SUBMODULE, Snapshot, lfs_oid

SCHEME = "sha256-canonical-1"
# Hex digits in each of a case's three digests.
CASE_DIGITS = 32


def digest(text: str) -> str:
    return sha256(text.encode(errors="surrogateescape")).hexdigest()


def roll_up(kind: str, parts: Mapping[str, str]) -> str:
    """One digest for named digests, in any order."""
    return roll_up_lines(kind, [f"{name}\0{part}\n" for name, part in parts.items()])


def roll_up_lines(kind: str, lines: list[str]) -> str:
    return digest("".join([kind, "\n", *sorted(lines)]))


def canonical_bytes(data: bytes) -> bytes:
    """Text without a BOM and with LF for CRLF, as checkouts on different systems differ; other content as it is."""
    if b"\0" in data:
        return data
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def file_digests(snapshot: Snapshot, paths: Iterable[str]) -> dict[str, str]:
    """Digests of files that evalpin does not parse: code and fixtures."""
    keys = {path: f"file:{key}" for path, key in snapshot.keys(paths).items()}
    return snapshot.project.cache.memo_each(
        keys, lambda missing: (_file_digest(snapshot, path) for path in missing)
    )


def _file_digest(snapshot: Snapshot, path: str) -> str:
    if (key := snapshot.key(path)).startswith(SUBMODULE):
        return digest(key)
    chunks, head, size = snapshot.chunks(path), [], 0
    for chunk in chunks:
        head.append(chunk)
        size += len(chunk)
        if size > MAX_BYTES:
            whole = sha256()
            for part in chain(head, chunks):
                whole.update(part)
            return whole.hexdigest()
    data = b"".join(head)
    if oid := lfs_oid(data):
        try:
            data = snapshot.read(path)
        except EvalpinError:
            # The pointer names the SHA-256 of the bytes, which is the digest of all but text with CRLF or a BOM.
            return oid
    return sha256(canonical_bytes(data)).hexdigest()
