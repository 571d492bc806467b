"""A run as one zip file: its record, its outputs, and the private commit of its uncommitted files.

Members are looked up by fixed names. Where anything is written follows from the checked record alone.
"""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from hashlib import file_digest, sha256
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Count, check, check_format
from evalpin.files.text import check_size, decode
from evalpin.files.write import write_whole
from evalpin.git.copies import PRIVATE_REFS
from evalpin.git.project import Project
from evalpin.git.repository import CHUNK
from evalpin.runs.importers import limits
from evalpin.runs.importers.archive import Archive
from evalpin.runs.ledger import Ledger
from evalpin.runs.record import Record, parse_record, record_lines
from evalpin.runs.store import Run, list_runs, read_run, save_run

BUNDLE_FORMAT = 1
_MANIFEST, _RECORD, _FILES = "evalpin.json", "record.json", "files.pack"
_PART = 32 << 20
_AGAIN = "run `evalpin export` again"


class Manifest(TypedDict):
    format: Literal[1]
    # The outputs are the members `outputs-0.log`, `outputs-1.log` and so on, joined.
    output_parts: Count
    files: bool


class Moved(NamedTuple):
    """A run that was exported or imported, and what went with it."""

    run: Run
    outputs: bool
    files: bool
    # False where an import found all of it in place.
    changed: bool
    notes: list[str]


def _part(number: int) -> str:
    return f"outputs-{number}.log"


def _chunks(file: BinaryIO, size: int = CHUNK) -> Iterator[bytes]:
    return iter(lambda: file.read(size), b"")


def _require_replaceable(out: Path) -> None:
    if out.exists() and (not out.is_file() or out.stat().st_size):
        if out.is_file() and zipfile.is_zipfile(out):
            try:
                with zipfile.ZipFile(out) as old:
                    if _MANIFEST in old.namelist():
                        return
            except zipfile.BadZipFile:
                pass
        raise EvalpinError(
            f"{out} exists and is not an exported run", hint="give --out the name of a new file"
        )


def export_run(project: Project, run: Run, out: Path) -> Moved:
    _require_replaceable(out)
    record, repository, notes = run.record, project.repository, []
    outputs, private = Ledger(project, record["id"]).path, record["uncommitted"]
    pack = b""
    if private and repository.find(private):
        wanted = [private, *(f"^{parent}" for parent in repository.text("rev-parse", f"{private}^@").split())]
        pack = repository.git(
            "pack-objects", "--revs", "--stdout", "-q", stdin="\n".join([*wanted, ""]).encode()
        )
    elif private:
        notes.append("The uncommitted files that it ran on are not in this clone.")
    if not outputs.exists():
        notes.append("Its outputs are not on this machine.")
    with tempfile.TemporaryFile() as scratch:
        with zipfile.ZipFile(scratch, "w") as archive:

            def add(name: str, data: bytes) -> None:
                check_size(len(data), f"{out} ({name})", limits.MAX_FILE)
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, 3)

            manifest: Manifest = {"format": 1, "output_parts": 0, "files": bool(pack)}
            add(_RECORD, b"".join(record_lines(record)))
            if pack:
                add(_FILES, pack)
            if outputs.exists():
                check_size(outputs.stat().st_size, str(outputs), limits.MAX_UNPACKED)
                with outputs.open("rb") as file:
                    for data in _chunks(file, _PART):
                        add(_part(manifest["output_parts"]), data)
                        manifest["output_parts"] += 1
            add(_MANIFEST, json.dumps(manifest).encode())
        check_size(scratch.tell(), str(out), limits.MAX_ARCHIVE)
        scratch.seek(0)
        write_whole(out, _chunks(scratch))
    return Moved(run, bool(manifest["output_parts"]), bool(pack), True, notes)


def _content(archive: Archive, names: Iterable[str]) -> Iterator[bytes]:
    for name in names:
        member = archive.members.get(name)
        try:
            if member is None or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("it is missing, or packed by another program")
            with archive.zip.open(member) as stream:
                while chunk := stream.read(CHUNK):
                    yield chunk
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise EvalpinError(
                f"{archive.where(name)}: the member cannot be read: {error}", hint=_AGAIN
            ) from None


def _open(file: BinaryIO, path: Path) -> tuple[Archive, Manifest, Record]:
    try:
        archive = Archive(file, path.stat().st_size, str(path))
    except EvalpinError as error:
        raise EvalpinError(error.message, hint="name a whole file that `evalpin export` wrote") from None
    if _MANIFEST not in archive.members:
        raise EvalpinError(
            f"{path}: the archive is not an exported run",
            hint="unzip a CI artifact and name the run.zip in it; for another tool's results use `evalpin record`",
        )
    check_format(data := archive.load(_MANIFEST), BUNDLE_FORMAT, str(path))
    manifest = check(Manifest, data, lambda _: archive.where(_MANIFEST))
    where, text = archive.where(_RECORD), b"".join(_content(archive, [_RECORD]))
    limits.check_values(text, where)
    try:
        return archive, manifest, parse_record(decode(text, where), where)
    except EvalpinError as error:
        raise EvalpinError(error.message, error.hint if error.hint == "upgrade evalpin" else _AGAIN) from None


def _clash(what: str, record: Record) -> EvalpinError:
    return EvalpinError(
        f"{what} is here already for run {record['id']}, with other content; nothing was imported",
        hint="delete the one here if the exported one should replace it",
    )


def _import_files(project: Project, record: Record, pack: bytes, notes: list[str]) -> bool:
    """Whether the private commit is here afterwards."""
    repository, private = project.repository, str(record["uncommitted"])
    if record["commit"] and not repository.find(record["commit"]):
        notes.append(
            f"Its uncommitted files were left out, since they rest on commit {record['commit'][:12]}, which this "
            f"clone lacks: {repository.fetch_hint()}, then import it again."
        )
        return False
    # `--strict` refuses broken links and tree entries such as `..` or `.git`.
    repository.git("unpack-objects", "-q", "--strict", stdin=pack)
    repository.git("rev-list", "--objects", "--quiet", f"{private}^{{commit}}", "--not", "--all")
    repository.git("update-ref", f"{PRIVATE_REFS}runs/{record['id']}", private, "")
    return True


def import_run(project: Project, path: Path) -> Moved:
    """Every member is read and compared with what is here before anything is written."""
    with path.open("rb") as file:
        archive, manifest, record = _open(file, path)
        limits.check_count(manifest["output_parts"], len(archive.members), "parts", str(path))
        parts = list(map(_part, range(manifest["output_parts"])))
        pack = b"".join(_content(archive, [_FILES])) if manifest["files"] and record["uncommitted"] else b""
        checksum = sha256()
        for chunk in _content(archive, parts):
            checksum.update(chunk)

        listing = list_runs(project, private=True)
        here = [read_run(project, run.path) for run in listing.runs if run.header["id"] == record["id"]]
        for run in here:
            if run.record != record:
                raise _clash(project.show(run.path), record)
        for error in listing.damaged:
            if f"-{record['id']}.json" in error.message:
                raise error
        outputs = Ledger(project, record["id"]).path
        if parts and outputs.exists():
            with outputs.open("rb") as old:
                if file_digest(old, "sha256").digest() != checksum.digest():
                    raise _clash(project.show(outputs), record)
        kept = project.repository.find(ref := f"{PRIVATE_REFS}runs/{record['id']}")
        if pack and kept not in (None, record["uncommitted"]):
            raise _clash(ref, record)

        notes: list[str] = []
        new_files = bool(pack) and not kept and _import_files(project, record, pack, notes)
        if new_outputs := bool(parts) and not outputs.exists():
            write_whole(outputs, _content(archive, parts))
    run = here[0] if here else save_run(project, record)
    return Moved(
        run, bool(parts), new_files or bool(pack and kept), new_files or new_outputs or not here, notes
    )
