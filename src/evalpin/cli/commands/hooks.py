from pathlib import Path
from typing import Annotated, Literal

from evalpin.cli.output import emit
from evalpin.cli.parameters import Argument, AsJson
from evalpin.git.hooks import hook_setup, install_hooks, uninstall_hooks
from evalpin.git.repository import Repository
from evalpin.report.hooks import hooks_document, hooks_json, removal_document


def command(
    *,
    action: Annotated[
        Literal["install", "uninstall", "status"], Argument("Default: status.", "[ACTION]")
    ] = "status",
    as_json: AsJson = False,
) -> int:
    """Install, remove or show the git hooks.

    They stop a commit, merge or push that leaves a stale lock or an uncalibrated judge. `install` and
    `uninstall` exit 1 where a file of husky, lefthook or a shared hooks folder is left for you to edit.
    """
    work = {"install": install_hooks, "uninstall": uninstall_hooks, "status": hook_setup}[action]
    setup = work(Repository(Path.cwd()))
    document = removal_document if action == "uninstall" else hooks_document
    emit(lambda: document(setup), lambda: hooks_json(setup), as_json)
    if action == "uninstall":
        return int(any(hook.state != "missing" for hook in setup.hooks))
    return int(action == "install" and not setup.active)
