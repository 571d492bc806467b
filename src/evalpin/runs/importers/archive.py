"""JSON members of a zip file, read in memory. A member's name is only ever a key."""

import struct
import zipfile
import zlib
from typing import Any, BinaryIO

import zstandard

from evalpin.errors import EvalpinError
from evalpin.files.text import check_size
from evalpin.runs.importers import limits
from evalpin.runs.importers.values import quoted

# `zipfile` lists members of this method, but reads them only from Python 3.14 on.
_ZSTD = 93
_DAMAGE = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, struct.error, EOFError, RuntimeError, OSError)
_AGAIN = "copy or write the log again"


class Archive:
    def __init__(self, file: BinaryIO, size: int, path: str) -> None:
        check_size(size, path, limits.MAX_ARCHIVE)
        self.file, self.path = file, path
        # `zipfile` builds an object for every entry before it can be asked how many there are.
        file.seek(0)
        entries = sum(chunk.count(b"PK\1\2") for chunk in iter(lambda: file.read(1 << 20), b""))
        limits.check_count(entries, limits.MAX_MEMBERS, "archive members", path)
        try:
            self.zip = zipfile.ZipFile(file)
        except _DAMAGE as error:
            raise EvalpinError(f"{path}: the archive is damaged: {error}", hint=_AGAIN) from None
        # A sample that was run again is appended under the same name; the last one counts.
        self.members = {member.filename: member for member in self.zip.infolist()}
        for name, member in self.members.items():
            if member.file_size > limits.MAX_FILE or member.compress_size > limits.MAX_FILE:
                check_size(max(member.file_size, member.compress_size), self.where(name), limits.MAX_FILE)
        unpacked = sum(member.file_size for member in self.members.values())
        limit = min(limits.MAX_UNPACKED, max(limits.MAX_FILE // 4, size * limits.MAX_RATIO))
        check_size(unpacked, f"{path} (unpacked)", limit)
        self.zstd = zstandard.ZstdDecompressor()

    def where(self, name: str) -> str:
        return f"{self.path} ({quoted(name)})"

    def load(self, name: str) -> Any:
        member, where = self.members[name], self.where(name)
        try:
            data = self._unpack(member)
        except _DAMAGE as error:
            raise EvalpinError(f"{where}: the member cannot be read: {error}", hint=_AGAIN) from None
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise EvalpinError(f"{where}: the member does not match its declared size and sum", hint=_AGAIN)
        return limits.load_json(data, where)

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """At most one byte more than the member declares."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self.zip.open(member) as stream:
                return stream.read(member.file_size + 1)
        if member.compress_type != _ZSTD:
            raise zipfile.BadZipFile(f"Inspect does not use compression method {member.compress_type}")
        self.file.seek(member.header_offset)
        name_size, extra_size = struct.unpack("<26xHH", self.file.read(30))
        self.file.seek(name_size + extra_size, 1)
        frames = self.zstd.stream_reader(self.file.read(member.compress_size), read_across_frames=True)
        return frames.read(member.file_size + 1)
