"""Small result files, written as each tool writes them."""

import json
import struct
import zlib

import pytest
import zstandard

from evalpin.errors import EvalpinError
from evalpin.runs.importers import Options, read_results


def read(folder, content, name="results", **options):
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_results(folder / name, Options(**options))


def refusal(folder, content, **options):
    with pytest.raises(EvalpinError) as caught:
        read(folder, content, **options)
    return f"{caught.value.message}\n{caught.value.hint}"


def outcomes(results):
    found = {}
    for trial in results.trials:
        found.setdefault(trial.case, []).append(trial.outcome)
    return found


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def zstd_zip(members):
    """Members are (name, value), each stored as two frames, or (name, packed bytes, declared size)."""
    body = index = b""
    for name, value, *declared in members:
        data = b"" if declared else json.dumps(value).encode()
        pack = zstandard.ZstdCompressor(write_content_size=False).compress
        packed = value if declared else pack(data[:9]) + pack(data[9:])
        size = declared[0] if declared else len(data)
        shared = struct.pack("<5H3I2H", 63, 0, 93, 0, 33, zlib.crc32(data), len(packed), size, len(name), 0)
        index += b"PK\1\2?\0" + shared + struct.pack("<3H2I", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + shared + name.encode() + packed
    count = len(members)
    return body + index + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, len(index), len(body), 0)


def sample(id, epoch=1, scores=None, **more):
    scores = {"match": "C"} if scores is None else scores
    return {
        "id": id,
        "epoch": epoch,
        "input": f"ask {id}",
        "output": {"model": "mock/m", "completion": "hello"},
        "scores": {name: {"value": value, "explanation": "why"} for name, value in scores.items()},
    } | more


def inspect_log(*samples, **more):
    spec = {
        "created": "2026-05-01T10:00:00+02:00",
        "config": {"epochs": 2},
        "revision": {"commit": "abc1234", "dirty": True},
        "packages": {"inspect_ai": "0.3.1"},
    }
    return {"version": 2, "status": "success", "eval": spec, "samples": list(samples)} | more


def assertion(passed, reason="why", **more):
    return {"pass": passed, "score": int(passed), "reason": reason, "assertion": {"type": "contains"}} | more


def promptfoo_row(description, *parts, text=None, test=None, **more):
    passed = all(part["pass"] for part in parts)
    return {
        "promptIdx": 0,
        "prompt": {"label": "short"},
        "provider": {"id": "echo"},
        "testCase": {"description": description, "vars": {"message": text or description}} | (test or {}),
        "response": {"output": "hello"},
        "success": passed,
        "failureReason": int(not passed),
        "error": None if passed else "an assertion failed",
        "gradingResult": {"pass": passed, "componentResults": list(parts)},
    } | more


def promptfoo_run(*rows, **more):
    return {"results": {"timestamp": "2026-05-01T08:00:00.000Z", "results": list(rows)}} | more


def pydantic_case(name, assertions=None, scores=None, **more):
    def results(values):
        return {key: {"value": value, "source": {"name": key[:4]}} for key, value in (values or {}).items()}

    return {
        "name": name,
        "inputs": f"ask {name}",
        "assertions": results(assertions),
        "scores": results(scores),
    } | more


def deepeval_case(name, *passes, **more):
    metrics = [{"name": "tone", "success": passed, "score": 0.5} for passed in passes]
    return {"name": name, "input": f"ask {name}", "success": all(passes), "metricsData": metrics} | more


def junit(*tests, suite="pytest"):
    tests = [(test, "") if isinstance(test, str) else test for test in tests]
    cases = "".join(f'<testcase classname="m" name="{n}" time="0.5">{inner}</testcase>' for n, inner in tests)
    stamp = "2026-05-01T10:00:00"
    return f'<testsuites><testsuite name="{suite}" timestamp="{stamp}">{cases}</testsuite></testsuites>'
