"""What eval tools write into a project. It is no part of the agent, or each run would change the agent's pin."""

import re
from collections.abc import Iterable

from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.git.snapshot import LINK, SUBMODULE, Snapshot
from evalpin.pins.digests import digest

_PLACES = (
    r"(?:.*/)?\.(?:deepeval|promptfoo|inspect_ai|logfire|hypothesis|(?:pytest|mypy|ruff)_cache)/|"
    r"(?:.*/)?(?:\.deepeval[^/]*|\.coverage(?:\.[^/]+)?|promptfoo-[^/]*\.log)$|"
    r"(?:evals/)?logs/.*\.(?:eval|jsonl?|log|txt)$"
)
RESULT_SUFFIXES = (".eval", ".json", ".jsonl", ".xml", ".csv")
# A file is a tool's results if its start has every mark of one entry. A file that an agent reads must not fit.
_MARKS = (
    (rb"\APK\x03\x04",),
    (rb"\A\s*(?:<\?xml[^>]*>\s*)?<testsuites?[\s>]",),
    (rb'"eval":\s*\{', rb'"run_id":', rb'"task_id":'),
    (rb'\A\s*\{\s*"evalId":', rb'"results":'),
    (rb'"promptIdx":', rb'"testIdx":'),
    (rb'"(?:testCases|conversationalTestCases)":', rb'"metricsData":'),
    (rb'"cases":', rb'"assertions":', rb'"task_duration":'),
    (rb'"failures":', rb'"error_stacktrace":'),
    (rb'\A[\s\[]*\{(?=[^{}]*"case":)[^{}]*"passed":',),
    (
        rb'(?im)\A(?:[^\n]*\n){0,3}?(?=[^\n]*(?:^|[,;\t|])[ "]*passed[ "]*(?:[,;\t|\r]|$))[ "]*case[ "]*[,;\t|]',
    ),
)
_HEAD = 1 << 18


def tool_outputs(snapshot: Snapshot, paths: Iterable[str]) -> set[str]:
    """Those of these files that a tool wrote, known by place, by content, or from `evalpin record`."""
    in_place, recorded = re.compile(_PLACES).match, _recorded(snapshot.project)
    paths = list(paths)
    found = {path for path in paths if path in recorded or in_place(path)}
    keys = snapshot.keys(
        path for path in paths if path.lower().endswith(RESULT_SUFFIXES) and path not in found
    )
    known = snapshot.project.cache.memo_each(
        {path: f"results:{key}" for path, key in keys.items() if not key.startswith((LINK, SUBMODULE))},
        lambda new: (_holds_results(snapshot, path) for path in new),
    )
    return found | {path for path, results in known.items() if results}


def _holds_results(snapshot: Snapshot, path: str) -> bool:
    head = b""
    for chunk in snapshot.chunks(path):
        head = head or chunk[:_HEAD].removeprefix(b"\xef\xbb\xbf")
    return any(all(re.search(mark, head) for mark in marks) for marks in _MARKS)


def _recorded(project: Project) -> list[str]:
    file = project.local / "recorded" / digest(project.prefix)[:12]
    return file.read_bytes().decode(errors="surrogateescape").split("\0") if file.exists() else []


def remember_output(project: Project, path: str) -> None:
    """For results in a shape too plain to be known by content, such as rows of `id` and `score`."""
    paths = "\0".join([*_recorded(project), path])
    write_whole(
        project.local / "recorded" / digest(project.prefix)[:12], paths.encode(errors="surrogateescape")
    )
