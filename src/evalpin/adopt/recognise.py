"""Settings for a project that already has an eval tool. Files are read as text; none of its code is run."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from evalpin.adopt.recognise_cases import case_settings
from evalpin.errors import EvalpinError
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.drift import listed
from evalpin.pins.outputs import tool_outputs
from evalpin.suite.layout import CASE_SUFFIXES

JUDGE = "grading"
_LARGEST_SOURCE = 1 << 20
_VENDORED = r"(?:.*/)?(?:node_modules|site-packages|\.venv)/"
_PROMPT = r"(?i)(?:^|/)[^/]*(?:judge|grad(?:er|ing)|rubric)[^/]*\.(?:md|txt|j2|jinja2?)$"
_MODEL_GRADED = (
    r"llm-rubric|model[-_]graded|g-eval|factuality|answer-relevance|context-(?:recall|relevance|faithfulness)|"
    r"select-best|LLMJudge|GEval|from deepeval\.metrics import (?!BaseMetric\n)|(?i:judge)"
)
_GRADERS = r"@scorer\b|class \w+\((?:\w*Evaluator|Base\w*Metric)\b"


class Proposal(NamedTuple):
    tool: str
    # The text of evals/evalpin.toml.
    settings: str
    notes: list[str]


class _Found(NamedTuple):
    tool: str
    # The files that call the agent and say how it is graded.
    entries: list[str]
    case_files: list[str]
    graders: list[str]
    harness: dict[str, Any]
    notes: list[str]


class _Tree:
    def __init__(self, root: Path) -> None:
        self.snapshot = WorkTree(Project(root))
        self.root = self.snapshot.project.root
        paths = [path for path in self.snapshot.paths() if not re.match(_VENDORED, path)]
        self.paths = sorted(set(paths) - tool_outputs(self.snapshot, paths), key=lambda p: (p.count("/"), p))
        self._texts: dict[str, str] = {}

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = ""
            with suppress(EvalpinError):
                if (self.root / path).lstat().st_size <= _LARGEST_SOURCE:
                    self._texts[path] = self.snapshot.text(path)
        return self._texts[path]

    def python(self, *patterns: str) -> list[str]:
        """The Python files nearest the root that hold every pattern."""
        found = [
            path
            for path in self.paths
            if path.endswith(".py")
            and all(re.search(each, self.text(path), re.MULTILINE) for each in patterns)
        ]
        return [path for path in found if path.count("/") == found[0].count("/")]

    def named(self, source: str, name: str) -> list[str]:
        """The files that a path or glob in `source` stands for."""
        for base in (posixpath.dirname(source), ""):
            path = posixpath.normpath(posixpath.join(base, name))
            if not path.startswith(("../", "/")) and (found := self.snapshot.matching(path)):
                return [each for each in found if each in self.paths]
        # Code often joins a folder and a name.
        namesakes = [path for path in self.paths if path.endswith("/" + name)]
        return namesakes if len(namesakes) == 1 else []

    def data_files(self, sources: list[str]) -> list[str]:
        return [
            path
            for source in sources
            for name in re.findall(r"""["']([\w./ -]+\.\w+)["']""", self.text(source))
            if name.lower().endswith(CASE_SUFFIXES)
            for path in self.named(source, name)
        ]


def recognise(root: Path) -> Proposal | None:
    """None where no known tool is in use. `root` is in a git repository, and need not hold evals/."""
    tree = _Tree(root)
    for finder in (_promptfoo, _inspect, _deepeval, _pydantic_evals, _pytest):
        if found := finder(tree):
            cases = case_settings(tree.snapshot, list(dict.fromkeys(found.case_files)), found.tool)
            return _propose(tree, found, cases)
    return None


def _propose(tree: _Tree, found: _Found, cases: dict[str, Any]) -> Proposal:
    homes = {posixpath.dirname(path) for path in found.entries}
    sources = "\n".join(
        tree.text(path) for path in tree.paths if path.endswith(".py") or path in found.entries
    )
    prompts = [
        path
        for path in tree.paths
        if re.search(_PROMPT, path)
        and (posixpath.dirname(path) in homes or posixpath.basename(path) in sources)
    ]
    code = [*found.entries, *found.graders, *prompts]
    judge: dict[str, Any] = {"paths": sorted(set(code))}
    notes = list(found.notes)
    if prompts or any(re.search(_MODEL_GRADED, tree.text(path)) for path in code):
        notes.append(
            f"Judge `{JUDGE}` stands for the tool's graders. If none asks a model, set `deterministic = true`."
        )
    else:
        judge["deterministic"] = True
    tables: dict[str, dict[str, Any]] = {"harness": found.harness | {"mixed": found.entries}}
    agent = {
        "env": ["INSPECT_EVAL_MODEL"] * (found.tool == "inspect"),
        "link": [name for name in (".env", "node_modules") if (tree.root / name).exists()],
    }
    if any(agent.values()):
        tables["agent"] = {key: value for key, value in agent.items() if value}
    if cases:
        tables["cases"] = cases
    else:
        notes.append(
            "No file of cases was found. Keep the cases in one, and name it with `paths` under [cases]."
        )
    tables[f"judges.{JUDGE}"] = judge
    notes += [
        f"An edit to {listed(found.entries, 3)} may change the agent or the grading, so it counts as both.",
        f"Every other file counts as the agent: add further grading code to `paths` under [judges.{JUDGE}].",
    ]
    blocks = (
        f"[{name}]\n"
        + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for name, table in tables.items()
    )
    return Proposal(found.tool, "\n".join(blocks), notes)


def _references(value: Any) -> Iterator[str]:
    """The `file://` paths in part of a promptfoo configuration."""
    if isinstance(value, str) and value.startswith("file://"):
        yield re.sub(r":\w+$", "", value.removeprefix("file://"))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(item)


def _promptfoo(tree: _Tree) -> _Found | None:
    from evalpin.files.yaml_text import parse_yaml

    path = next(
        (p for p in tree.paths if re.search(r"(?:^|/)promptfooconfig[^/]*\.(?:ya?ml|json)$", p)), None
    )
    if path is None:
        return None
    config = next((each for each in parse_yaml(tree.text(path), path) if isinstance(each, dict)), {})
    tests = config.get("tests") if isinstance(config.get("tests"), list) else [config.get("tests")]
    names = [each.removeprefix("file://") for each in tests or () if isinstance(each, str)]
    inline = [each for each in tests or () if isinstance(each, dict) and "path" not in each]
    files = [
        file for name in names for file in tree.named(path, name) if file.lower().endswith(CASE_SUFFIXES)
    ]
    grading = [config.get("defaultTest"), *(test.get("assert") for test in inline)]
    referred = [
        *_references(grading),
        *(n for f in files for n in re.findall(r"file://([\w./-]+\.(?:py|[cm]?js))\b", tree.text(f))),
    ]
    agents = {
        file
        for name in _references([config.get("providers"), config.get("prompts")])
        for file in tree.named(path, name)
    }
    graders = {file for name in referred for file in tree.named(path, name)}
    local = (tree.root / "node_modules/promptfoo").exists()
    command = [*(["npx", "--no"] * local), "promptfoo", "eval", "-c", path, "--no-cache", "-o", "{results}"]
    if "repeat" not in str([config.get("evaluateOptions"), config.get("commandLineOptions")]):
        command += ["--repeat", "{trials}"]
    notes = [
        f"The tests are in {path}. In a file of their own, their edits can be told from the agent's."
    ] * bool(inline)
    if any(isinstance(config.get(key), list) and len(config[key]) > 1 for key in ("prompts", "providers")):
        notes.append("There are several prompts or providers: choose one with `variant` under [harness].")
    harness = {"command": command, "results": "results.json"}
    entries = [path, *sorted(graders & agents)]
    return _Found("promptfoo", entries, [path] * bool(inline) + files, sorted(graders), harness, notes)


def _inspect(tree: _Tree) -> _Found | None:
    entries = tree.python(r"^\s*(?:from|import) inspect_ai\b", r"^@task\b")[:1]
    if not entries:
        return None
    tasks = re.findall(r"(?ms)^@task\b.*?^def (\w+)", tree.text(entries[0]))
    task = entries[0] + (f"@{tasks[0]}" if len(tasks) > 1 else "")
    command = ["inspect", "eval", task, "--no-fail-on-error", "--log-dir", "logs", "--display", "none"]
    notes = [
        f"A scorer that gives numbers needs its lowest passing score: `threshold` under [judges.{JUDGE}]."
    ]
    harness = {"command": command, "results": "logs"}
    return _Found("inspect", entries, tree.data_files(entries), tree.python(_GRADERS), harness, notes)


def _under_pytest(tool: str, tree: _Tree, entries: list[str]) -> _Found:
    harness = {
        "command": ["python", "-m", "pytest", *entries, "--junitxml={results}"],
        "results": "results.xml",
    }
    return _Found(tool, entries, tree.data_files(entries), tree.python(_GRADERS), harness, [])


def _deepeval(tree: _Tree) -> _Found | None:
    imports = r"^\s*(?:from|import) deepeval\b"
    # DeepEval's own file has no row for a test whose agent crashed; pytest's report has.
    if entries := tree.python(imports, r"\bassert_test\("):
        return _under_pytest("deepeval", tree, entries)
    if entries := tree.python(imports, r"\bevaluate\(")[:1]:
        harness = {"command": ["python", *entries], "results": ".deepeval/.latest_test_run.json"}
        return _Found("deepeval", entries, tree.data_files(entries), tree.python(_GRADERS), harness, [])
    return None


def _pydantic_evals(tree: _Tree) -> _Found | None:
    entries = tree.python(r"^\s*(?:from|import) pydantic_evals\b", r"\.evaluate(?:_sync)?\(")[:1]
    if not entries:
        return None
    harness = {"command": ["python", *entries, "{results}"], "results": "results.json"}
    notes = [
        f"{entries[0]} must save its report: "
        "`Path(sys.argv[1]).write_bytes(EvaluationReportAdapter.dump_json(report))`."
    ] * (not all(word in tree.text(entries[0]) for word in ("EvaluationReportAdapter", "argv[1]")))
    return _Found("pydantic-evals", entries, tree.data_files(entries), tree.python(_GRADERS), harness, notes)


def _pytest(tree: _Tree) -> _Found | None:
    tests = tree.python(r"\bparametrize\(", r"^\s*(?:async )?def test", r"""\.(?:ya?ml|jsonl?|csv)["']""")
    # Any project has tests; only a file of cases makes them an eval.
    entries = [path for path in tests if case_settings(tree.snapshot, tree.data_files([path]), "pytest")]
    return _under_pytest("pytest", tree, entries) if entries else None
