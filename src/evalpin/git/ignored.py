"""Which of git's ignore rules hides a file."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from evalpin.git.project import EVALS, Project
from evalpin.git.repository import run_git, split_paths


class Rule(NamedTuple):
    source: str
    line: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: `{self.pattern}`"


def ignore_rules(project: Project, paths: Iterable[str]) -> dict[str, Rule]:
    """The rule for each of these paths that git ignores. The files need not exist."""
    asked = "".join(f"./{path}\0" for path in paths).encode(errors="surrogateescape")
    # `check-ignore` takes no pathspec options, and with -v it also lists the rules that take a file back in.
    done = run_git(project.root, "--no-literal-pathspecs", "check-ignore", "-v", "-z", "--stdin", stdin=asked)
    fields = split_paths(done.stdout)
    rules = {fields[at + 3][2:]: Rule(*fields[at : at + 3]) for at in range(0, len(fields), 4)}
    return {path: rule for path, rule in rules.items() if not rule.pattern.startswith("!")}


def ignored_files(project: Project, globs: Iterable[str]) -> list[str]:
    listing = (
        "--no-literal-pathspecs",
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--",
    )
    return split_paths(run_git(project.root, *listing, *(f":(glob){glob}" for glob in globs)).stdout)


def is_aimed(project: Project, rule: Rule, path: str, folder: str | None = None) -> bool:
    """Whether a rule was written with this file in mind, unlike a repository's `*.jsonl` or `data/`.

    A `folder` that a setting names holds other things too, so a rule for one of its sub-folders counts as well.
    """
    if rule.source.startswith(f"{project.prefix}{EVALS}/") or f"{EVALS}/" in rule.pattern:
        return True
    from fnmatch import fnmatchcase

    names, parts = rule.pattern.lower().split("/"), path.lower().split("/")
    if folder is None:
        names, parts = names[-1:], parts[-1:]
    else:
        top = project.prefix + (folder and folder + "/")
        home = rule.source.removesuffix(".gitignore")
        if len(home) > len(top) and (project.prefix + path).startswith(home):
            return True
        parts = parts[len(folder.split("/")) if folder else 0 :]
    return any(
        fnmatchcase(part, name)
        for name in names
        if not re.fullmatch(r"\*+(\.[^.]+)?", name)
        for part in parts
    )
