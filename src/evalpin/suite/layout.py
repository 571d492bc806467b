"""Which of a snapshot's files are the suite, and what each is."""

import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Trail
from evalpin.git.snapshot import LINK, Snapshot, glob_base, glob_matcher
from evalpin.suite.settings import CONFIG, JudgeSettings, load_config, parse_judge_settings, setting_error

CASES, JUDGES, RUBRICS, RUNS = "evals/cases", "evals/judges", "evals/rubrics", "evals/runs"
CASE_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".csv")
# What evalpin itself writes or steers by. In a pin, it would change the suite whenever evalpin is used.
_WRITTEN = r"evals/(?:runs/|reports/|signoffs/|judges/[^/]+/calibration[^/]*$|(?:pins\.lock|gates\.ya?ml|evalpin\.toml)$)"
# What a wide setting such as `evals` or `**/*.json` would otherwise take for cases.
_NO_CASES = _WRITTEN + "|evals/(?:judges|fixtures)/"
# Where a file belongs to the suite by its place alone.
_PLACES = (
    f"{CASES}/**",
    "evals/fixtures/**",
    f"{RUBRICS}/**/*.md",
    f"{JUDGES}/*/judge.toml",
    f"{JUDGES}/*/prompt.md",
)
# The group of fixtures that serve every case.
SHARED = "*"


class JudgeFiles(NamedTuple):
    name: str
    settings: JudgeSettings
    # The file that holds the settings, and their place in it.
    source: str
    trail: Trail
    prompt: str | None
    # Each further file, under the name that it is pinned by.
    code: dict[str, str]

    @property
    def folder(self) -> str:
        return f"{JUDGES}/{self.name}"

    @property
    def paths(self) -> list[str]:
        return [self.source, *self.code.values(), *([self.prompt] if self.prompt else [])]


def _is_read(path: str) -> bool:
    """Whether a file in one of the suite's places would count."""
    if "/." in path:
        return False
    return not path.startswith(CASES + "/") or "/fixtures/" in path or path.lower().endswith(CASE_SUFFIXES)


class Layout:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.config = load_config(snapshot)

    def mapped(self, pattern: str, source: str, trail: Trail) -> list[str]:
        """The files behind a path in a setting; a path that matches none would pin nothing."""
        if found := self.snapshot.matching(pattern):
            return found
        raise setting_error(
            self.snapshot,
            source,
            trail,
            f"`{pattern}` matches no file in {self.snapshot.name}",
            "correct the path (it starts at the folder that holds evals/), and check that git does not ignore it",
        )

    def _refuse_ignored_cases(self, pattern: str) -> None:
        base, matches = glob_base(pattern), glob_matcher(pattern)

        def is_read(path: str) -> bool:
            inside = path[len(base) :].lstrip("/")
            return bool(matches(path)) and not re.match(_NO_CASES, path) and _is_read(f"{CASES}/{inside}")

        # Brackets are wild to git alone.
        self.snapshot.refuse_ignored([posixpath.join(base.replace("[", "[[]"), "**")], is_read, base)

    @cached_property
    def _case_area(self) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
        files: dict[str, str] = {}
        fixtures: dict[str, dict[str, str]] = {}

        def add_fixture(group: str, name: str, path: str) -> None:
            if fixtures.setdefault(group or SHARED, {}).setdefault(name, path) != path:
                other = fixtures[group or SHARED][name]
                raise EvalpinError(f"{path}: the fixture `{name}` is also {other}", hint="rename one of them")

        def add(paths: list[str], base: str, named_group: str | None) -> None:
            for path in paths:
                inside = path[len(base) :] if path != base else "/" + posixpath.basename(path)
                inside = inside if base else "/" + inside
                above, marker, name = inside.partition("/fixtures/")
                folders = (above + "/" if marker else inside).split("/", 2)
                group = named_group or (folders[1] if len(folders) > 2 else "")
                if marker:
                    add_fixture(group, name, path)
                elif path.lower().endswith(CASE_SUFFIXES) and "/." not in inside:
                    files.setdefault(path, group)
                elif (
                    path.lower().endswith((".xlsx", ".xls", ".tsv", ".ndjson", ".toml", ".parquet"))
                    or path == base
                ):
                    raise EvalpinError(
                        f"{path}: cases are not read from this kind of file",
                        hint=f"save it as one of {', '.join(CASE_SUFFIXES)}, or move it to a fixtures/ folder",
                    )
                elif "/." not in inside and not posixpath.splitext(path)[1][1:].isalpha():
                    # It may stand for a folder of cases.
                    self.snapshot.refuse_links([path])

        self.snapshot.refuse_ignored(_PLACES, _is_read)
        add(self.snapshot.paths(CASES), CASES, None)
        setting = self.config.get("cases", {}).get("paths", [])
        for group, patterns in setting.items() if isinstance(setting, dict) else [("", setting)]:
            for pattern in patterns:
                found = self.mapped(pattern, CONFIG, ("cases", "paths"))
                if found != [pattern]:
                    self._refuse_ignored_cases(pattern)
                add([path for path in found if not re.match(_NO_CASES, path)], glob_base(pattern), group)
        for path in self.snapshot.paths("evals/fixtures"):
            add_fixture(SHARED, path.removeprefix("evals/fixtures/"), path)
        self.snapshot.check_sizes(files)
        self.snapshot.refuse_links(path for group in fixtures.values() for path in group.values())
        return files, fixtures

    @property
    def case_files(self) -> dict[str, str]:
        """Each case file's group; empty text for none."""
        return self._case_area[0]

    @property
    def fixtures(self) -> dict[str, dict[str, str]]:
        """By group, each fixture's name and path."""
        return self._case_area[1]

    @cached_property
    def rubrics(self) -> dict[str, str]:
        """Each rubric's path."""
        self.snapshot.refuse_links(self.snapshot.paths(RUBRICS))
        found = {
            path[len(RUBRICS) + 1 : -3]: path
            for path in self.snapshot.paths(RUBRICS)
            if path.lower().endswith(".md")
        }
        for name, path in self.config.get("rubrics", {}).items():
            found[name] = self._one_file(path, CONFIG, ("rubrics", name))
        self.snapshot.check_sizes(found.values())
        return dict(sorted(found.items()))

    def _one_file(self, path: str, source: str, trail: Trail) -> str:
        if self.mapped(path, source, trail) != [path]:
            raise setting_error(
                self.snapshot, source, trail, f"`{path}` is not one file", "name the file itself"
            )
        return path

    @cached_property
    def judges(self) -> dict[str, JudgeFiles]:
        folders: dict[str, dict[str, str]] = {name: {} for name in self.config.get("judges", {})}
        for path in self.snapshot.paths(JUDGES):
            name, _, inside = path[len(JUDGES) + 1 :].partition("/")
            if not inside:
                self.snapshot.refuse_links([path])
            elif not re.fullmatch(r"calibration[^/]*\.(jsonl|lock|csv)(\.orig)?", inside):
                folders.setdefault(name, {})[inside] = path
        return {name: self._judge(name, folders[name]) for name in sorted(folders)}

    def _judge(self, name: str, code: dict[str, str]) -> JudgeFiles:
        own, prompt = code.pop("judge.toml", None), code.pop("prompt.md", None)
        inline = self.config.get("judges", {}).get(name)
        if own and inline is not None:
            raise setting_error(
                self.snapshot,
                CONFIG,
                ("judges", name),
                f"judge `{name}` is also set in {own}",
                "keep one of them",
            )
        if not own and not prompt and inline is None:
            raise EvalpinError(
                f"{JUDGES}/{name}: a judge's folder needs judge.toml or prompt.md",
                hint="add one, or move shared code elsewhere and list it in each judge's `paths`",
            )
        settings = inline or (self.snapshot.parsed(own, parse_judge_settings) if own else None) or {}
        source, trail = (own or prompt or CONFIG, ()) if inline is None else (CONFIG, ("judges", name))
        if "prompt" in settings:
            prompt = self._one_file(settings["prompt"], source, (*trail, "prompt"))
        self.snapshot.check_sizes(filter(None, [prompt]))
        for link in self.snapshot.links(code.values()):
            if self.snapshot.key(link).startswith(LINK) and not self.snapshot.behind_links([link]):
                raise EvalpinError(
                    f"{link}: the link leads to no file that a pin can cover",
                    hint="put the file here, or link to one in this project that git does not ignore",
                )
        used = [
            path
            for pattern in settings.get("paths", [])
            for path in self.mapped(pattern, source, (*trail, "paths"))
        ]
        used += sorted(self.snapshot.behind_links([*code.values(), *used]))
        for path in used:
            if not re.match(_WRITTEN, path) and not path.startswith(f"{JUDGES}/{name}/"):
                # The slash keeps these names apart from those in the judge's folder.
                code["/" + path] = path
        return JudgeFiles(name, settings, source, trail, prompt, code)

    @cached_property
    def paths(self) -> list[str]:
        """Every file that the suite's pins depend on."""
        found = [*self.snapshot.paths(CONFIG), *self.case_files, *self.rubrics.values()]
        found += [path for group in self.fixtures.values() for path in group.values()]
        found += [path for judge in self.judges.values() for path in judge.paths]
        for path in () if "".join(found).isascii() else found:
            if re.search("[\ud800-\udfff]", path):
                raise EvalpinError(f"{path!a}: the file's name is not UTF-8", hint="rename it")
        return list(dict.fromkeys(found))

    @cached_property
    def borrowed(self) -> set[str]:
        """The rubrics and judges' code that stand among the project's other files, where an agent may use them too."""
        code = (path for judge in self.judges.values() for path in judge.code.values())
        return {
            path
            for path in (*self.rubrics.values(), *code)
            if not path.startswith((JUDGES + "/", RUBRICS + "/"))
        }

    @cached_property
    def roots(self) -> list[str]:
        """The files and folders in which a change may be a change to the suite."""
        cases = self.config.get("cases", {}).get("paths", [])
        patterns = (
            [path for paths in cases.values() for path in paths] if isinstance(cases, dict) else list(cases)
        )
        patterns += self.config.get("rubrics", {}).values()
        for judge in self.judges.values():
            patterns += [*judge.settings.get("paths", []), *([judge.prompt] if judge.prompt else [])]
            patterns += self.snapshot.behind_links(judge.code.values())
        outside = {glob_base(pattern) for pattern in patterns if not pattern.startswith("evals/")}
        return ["evals", *sorted(outside)]
