"""The `evalpin-hook` program. It runs at every commit, so it imports what a step needs when it gets there."""

import gc
import os
import sys
from pathlib import Path

from evalpin.cli.output import guarded
from evalpin.errors import EvalpinError
from evalpin.gates.hook_checks import check_change
from evalpin.git.hook_changes import BareRepository, Change, pushed, staged
from evalpin.git.repository import Repository
from evalpin.git.stored import hook_index

_USAGE = "evalpin-hook pre-commit | pre-merge-commit | pre-push REMOTE URL | framework [FILE...]"


def _updates(lines: bytes) -> list[tuple[str, str, str]]:
    # The first field is the source as it was typed, and may hold spaces.
    rows = [os.fsdecode(line).rsplit(" ", 3) for line in lines.splitlines() if line]
    if any(len(row) != 4 for row in rows):
        raise EvalpinError(
            "the input is not git's list of pushed refs", hint="pass the hook's stdin on as it is"
        )
    return [(new, ref, old) for _, new, ref, old in rows]


def _changes(repository: Repository, hook: str, arguments: list[str]) -> list[Change]:
    if hook == "pre-push":
        if not arguments:
            raise EvalpinError("the remote is missing", hint='write `evalpin-hook pre-push "$@"`')
        return list(pushed(repository, arguments[0], _updates(sys.stdin.buffer.read())))
    if hook != "framework":
        return [staged(repository, hook_index())]
    # pre-commit reads git's list itself, and describes one of the refs in variables.
    variable = os.environ.get
    if remote := variable("PRE_COMMIT_REMOTE_NAME"):
        new = variable("PRE_COMMIT_TO_REF") or variable("PRE_COMMIT_LOCAL_BRANCH", "HEAD")
        update = new, variable("PRE_COMMIT_REMOTE_BRANCH", ""), variable("PRE_COMMIT_FROM_REF", "")
        return list(pushed(repository, remote, [update]))
    return [staged(repository, hook_index(), also=arguments)]


def _run(words: list[str]) -> int:
    if words in (["-h"], ["--help"]):
        print(f"Usage: {_USAGE}")
        return 0
    if not words or words[0] not in ("pre-commit", "pre-merge-commit", "pre-push", "framework"):
        raise EvalpinError("name the hook to run", hint=_USAGE)
    # A partial clone would fetch what it lacks. Gits without the first variable obey the second.
    os.environ.update(GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="none")
    here = Path.cwd()
    repository = BareRepository(here) if os.environ.get("GIT_DIR") == "." else Repository(here)
    changes = _changes(repository, words[0], words[1:])
    findings = [finding for change in changes for finding in check_change(repository, change)]
    if not findings:
        return 0
    from evalpin.cli.hook_findings import print_findings

    print_findings(repository, findings)
    return min((finding.status for finding in findings if finding.status), default=0)


def main() -> None:
    gc.set_threshold(100_000)
    sys.exit(guarded(lambda: _run(sys.argv[1:])))


if __name__ == "__main__":
    main()
