import io
import subprocess
import sys
import zipfile

import pytest
import zstandard
from result_files import inspect_log, junit, refusal, sample, zstd_zip

MIB = 1 << 20
CAPPED = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))
from evalpin.errors import EvalpinError
from evalpin.runs.importers import read_results
try:
    read_results(pathlib.Path(sys.argv[1]))
except EvalpinError as error:
    print(error)
"""


def bomb(declared, copies=1):
    packed = zstandard.compress(b" " * MIB) * (4096 // copies)
    members = [(f"samples/{n}.json", packed, declared) for n in range(copies)]
    return zstd_zip([("header.json", inspect_log()), *members])


def deflate_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", b" " * 8 * MIB)
        archive.infolist()[0].file_size = 100
    return file.getvalue()


def entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return f'<!DOCTYPE t [<!ENTITY e0 "x">{levels}]>{junit("&e10;")}'.encode()


FILES = {
    "size": (lambda: 257 * MIB, "limit is 256 MiB"),
    "values": (lambda: b'{"a": [' + b"[]," * 11_000_000, "too many values"),
    "list of values": (lambda: b"[" + b"[]," * 11_000_000, "too many values"),
    "json depth": (lambda: b'{"a":' * 100_000, "recursion limit"),
    "xml depth": (lambda: b"<testsuite>" * 1_000_000, "too many nested"),
    "xml width": (lambda: b"<testsuite><testcase>" + b"<a/>" * 3_000_000, "too many elements"),
    "xml tag": (lambda: b'<testsuite name="' + b"x" * 40 * MIB, "bytes in one XML element"),
    "entities": (entities, "never expanded"),
    "declared member": (lambda: bomb(4000 * MIB), "limit is 256 MiB"),
    "declared total": (lambda: bomb(128 * MIB, 32), "(unpacked)"),
    "real size": (lambda: bomb(100), "declared size"),
    "real size, deflated": (deflate_bomb, "cannot be read"),
    "members": (lambda: b"PK\3\4" + b"PK\1\2" * 600_000, "too many archive members"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
@pytest.mark.parametrize("kind", FILES)
def test_refused_under_a_memory_cap(tmp_path, kind):
    make, cause = FILES[kind]
    content = make()
    with (tmp_path / "big").open("wb") as file:
        file.truncate(content) if isinstance(content, int) else file.write(content)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, file.name], capture_output=True, text=True, timeout=120
    )
    assert cause in done.stdout, done.stderr


def test_external_entities_are_not_read(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    content = f'<!DOCTYPE t [<!ENTITY e SYSTEM "{secret.as_uri()}">]>' + junit(
        ("a", "<failure>&e;</failure>")
    )
    assert "never expanded" in refusal(tmp_path, content)


def test_files_cut_short_are_refused(tmp_path):
    for whole in (
        zstd_zip([("header.json", inspect_log()), ("samples/a.json", sample("a"))]),
        junit("a", "b"),
    ):
        for size in range(5, len(whole), 23):
            assert "again" in refusal(tmp_path, whole[:size])
