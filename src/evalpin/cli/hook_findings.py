"""A hook's findings, with hints that work from the folder where the user typed the git command."""

import os
import posixpath
import re
import shlex

from evalpin.cli.output import print_error
from evalpin.gates.hook_checks import Finding
from evalpin.git.project import EVALS
from evalpin.git.repository import Repository


def print_findings(repository: Repository, findings: list[Finding]) -> None:
    # Git runs hooks at the top of the work tree.
    standing = os.environ.get("GIT_PREFIX", "")
    hints = [_hint(repository, finding, standing) for finding in findings]
    for at, finding in enumerate(findings):
        repeated = hints[at] in hints[at + 1 : at + 2]
        print_error(
            _message(finding), None if repeated else hints[at], "error" if finding.status else "warning"
        )


def _message(finding: Finding) -> str:
    change, prefix, message = finding.change, finding.prefix, finding.message
    if prefix:
        message = prefix + message if message.startswith(EVALS + "/") else f"{prefix[:-1]}: {message}"
    return f"{change.ref} ({change.commit[:7]}): {message}" if change.commit else message


def _hint(repository: Repository, finding: Finding, standing: str) -> str | None:
    if not finding.hint:
        return None
    prefix = finding.prefix

    def from_here(path: str) -> str:
        relative = posixpath.relpath("/" + prefix + path, "/" + standing)
        return shlex.quote("./" + relative if relative.startswith(("-", ":")) else relative)

    def to_add(path: str) -> str:
        return " ".join(map(from_here, [path, *finding.unstaged]))

    elsewhere = "" if _nearest_project(repository, standing) == prefix else f"-C {from_here('')} "
    hint = re.sub(
        rf"`git add '?(?:{re.escape(prefix)})?({EVALS}(?:/[^`']*)?)'?`|(?:(?<=`)|(?<=&& ))evalpin ",
        lambda found: f"`git add {to_add(found[1])}`" if found[1] else f"evalpin {elsewhere}",
        finding.hint,
    )
    if finding.change.commit and finding.status != 3:
        if finding.change.commit != repository.find("HEAD"):
            hint = f"check out what you push to {finding.change.ref}; {hint}"
        return f"{hint}; commit, and push again"
    if os.path.basename(os.environ.get("GIT_INDEX_FILE", "")).startswith("next-index-"):
        return f"{hint}; `git commit PATH` leaves out all other files, so name {to_add(EVALS)} too"
    return hint


def _nearest_project(repository: Repository, folder: str) -> str:
    """The prefix of the project that `evalpin` would find from `folder`."""
    while folder and not (repository.top / folder / EVALS).is_dir():
        folder = folder[: folder[:-1].rfind("/") + 1]
    return folder
