"""Hooks that belong to another tool or to a team. evalpin edits none of their files, and says what to add."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from evalpin.git.repository import Repository

_LEFTHOOK = [
    f"{name}.{suffix}"
    for suffix in ("yml", "yaml", "toml", "json", "jsonc")
    for name in ("lefthook", ".lefthook", ".config/lefthook")
]


class Manager(NamedTuple):
    # `husky`, `lefthook` or `shared`: a folder that is tracked, or serves other repositories too.
    name: str
    # The folder of the scripts that people edit, or lefthook's configuration.
    place: Path

    def file(self, hook: str) -> Path:
        return self.place if self.name == "lefthook" else self.place / hook

    def calls_evalpin(self, hook: str) -> bool:
        file = self.file(hook)
        return file.is_file() and bool(
            re.search(rb"(?m)^[^#\n]*evalpin-hook\S* +" + hook.encode() + rb"\b", file.read_bytes())
        )

    def addition(self, hook: str) -> str:
        """The text to add to `file(hook)`."""
        push = hook == "pre-push"
        if self.name != "lefthook":
            line = f"evalpin-hook {hook}" + ' "$@"' * push + " || exit"
            return line if self.name == "husky" or self.file(hook).exists() else f"#!/bin/sh\n{line}"
        import json

        command: dict[str, object] = {"run": f"evalpin-hook {hook}"}
        if push:
            # Without a file in its list lefthook skips the command: on a push of deletions, or of another branch.
            config = self.place.name if self.place.parent.name != ".config" else f".config/{self.place.name}"
            command = {
                "run": "evalpin-hook pre-push '{1}' {files}",
                "files": f"echo {config}",
                "use_stdin": True,
            }
        if self.place.suffix.startswith(".json"):
            return f'"{hook}": {json.dumps({"commands": {"evalpin": command}})}'
        if self.place.suffix == ".toml":
            lines = [f"{key} = {json.dumps(value)}" for key, value in command.items()]
            return "\n".join([f"[{hook}.commands.evalpin]", *lines])
        lines = [f"      {key}: {json.dumps(value)}" for key, value in command.items()]
        return "\n".join([f"{hook}:", "  commands:", "    evalpin:", *lines])


def hooks_folder(repository: Repository) -> Path:
    """Where git looks for hooks, after `core.hooksPath` and links."""
    found = repository.git("rev-parse", "--git-path", "hooks")
    return (repository.top / os.fsdecode(found).removesuffix("\n")).resolve()


def find_manager(repository: Repository, folder: Path) -> Manager | None:
    """None where `folder` is private to this clone, and no tool would overwrite what is put there."""
    if folder.name == ".husky":
        return Manager("husky", folder)
    if folder.name == "_" and (folder.parent.name == ".husky" or (folder / "husky.sh").exists()):
        return Manager("husky", folder.parent)
    for name in _LEFTHOOK:
        if (repository.top / name).is_file():
            return Manager("lefthook", repository.top / name)
    return None if folder.is_relative_to(repository.common_dir.resolve()) else Manager("shared", folder)
