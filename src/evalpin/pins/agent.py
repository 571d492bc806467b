"""The agent's pin."""

import os
import re
from contextlib import suppress
from functools import cached_property
from typing import Any, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Digest
from evalpin.pins.digests import digest, file_digests, roll_up
from evalpin.pins.outputs import RESULT_SUFFIXES, tool_outputs
from evalpin.pins.suite import Suite
from evalpin.suite.layout import RUBRICS
from evalpin.suite.settings import CONFIG

# What evalpin keeps or writes, here and in nested projects.
_OWN = (
    r"(?:.*/)?evals/(?:cases/|judges/|rubrics/|fixtures/|runs/|reports/|signoffs/|"
    r"(?:evalpin\.toml|pins\.lock|gates\.ya?ml|untraced\.txt|README\.md)$)"
)
_NOT_AGENT = (
    r"(?i:(?:readme|changelog|changes)(?:\.(?:md|rst|txt))?$)|\.(?:github|gitlab|circleci|buildkite|ci|husky)/|"
    r"(?:\.gitlab-ci\.yml|\.travis\.yml|azure-pipelines\.yml|Jenkinsfile|\.pre-commit-config\.yaml|"
    r"\.gitignore|\.gitattributes|CODEOWNERS)$"
)
# It names the prompts and providers, whatever else it holds.
_ALWAYS_MIXED = r"(?:.*/)?promptfooconfig[^/]*\.(?:ya?ml|json)$"
_PINNED_SETTINGS = ("call", "command", "url", "headers", "start", "context")


class AgentParts(TypedDict):
    """What the pin rolls up. A commit holds `code`; only the moment of a run holds the other two."""

    code: Digest
    env: Digest
    service: Digest


class AgentCode:
    """The agent as a snapshot has it."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.settings = suite.config.get("agent", {})

    @property
    def kind(self) -> str | None:
        return next((kind for kind in ("call", "command", "url") if kind in self.settings), None)

    @property
    def in_tree(self) -> bool:
        """Whether the snapshot's files are what answers, which is not so for a service that runs elsewhere."""
        return self.kind != "url" or "start" in self.settings

    @property
    def verified(self) -> bool:
        return self.in_tree or "version_url" in self.settings

    @cached_property
    def paths(self) -> list[str]:
        layout = self.suite.layout
        snapshot, suite_files = self.suite.snapshot, set(layout.paths)
        # Files of the suite that the agent is said to use: they are in both pins.
        named: set[str] = set()
        if "paths" in self.settings:
            found: set[str] = set()
            for pattern in self.settings["paths"]:
                matches = layout.mapped(pattern, CONFIG, ("agent", "paths"))
                found.update(matches)
                if matches == [pattern] or pattern.startswith(RUBRICS):
                    named.update(matches)
            found -= suite_files - layout.borrowed
            excluded = re.compile(_OWN).match
        else:
            found = set(snapshot.paths()) - suite_files
            excluded = re.compile(f"{_OWN}|{_NOT_AGENT}").match
        found = {path for path in found if not excluded(path)}
        linked = snapshot.behind_links(found)
        found |= {path for path in linked if not re.match(_OWN, path)}
        found -= tool_outputs(snapshot, found.difference(self.settings.get("paths", [])))
        found |= (named | linked) & (suite_files - {CONFIG})
        if harness := self.suite.config.get("harness"):
            written = snapshot.matching(harness["results"])
            found -= {
                path for path in written if path == harness["results"] or path.endswith(RESULT_SUFFIXES)
            }
            for pattern in harness.get("mixed", []):
                found.update(layout.mapped(pattern, CONFIG, ("harness", "mixed")))
        return sorted(found.union(filter(re.compile(_ALWAYS_MIXED).match, layout.paths)))

    @cached_property
    def files(self) -> dict[str, str]:
        return file_digests(self.suite.snapshot, self.paths)

    @cached_property
    def code(self) -> str:
        from evalpin.files.json_text import canonical

        key = f"agent:{self.suite.snapshot.fingerprint(self.paths)}"
        files = self.suite.project.cache.memo(key, lambda: roll_up("files", self.files))
        settings: dict[str, Any] = {
            name: value for name, value in self.settings.items() if name in _PINNED_SETTINGS and value
        }
        if harness := self.suite.config.get("harness"):
            settings["harness"] = [harness["command"], harness.get("variant")]
        return roll_up("code", {"settings": digest(canonical(settings)), "files": files})

    def parts(self, service: str = "") -> AgentParts:
        """With today's environment, and what the service says its version is."""
        values = {
            name: digest(os.environ[name]) if name in os.environ else ""
            for name in self.settings.get("env", [])
        }
        return {"code": self.code, "env": roll_up("env", values), "service": digest(service)}

    def label(self, commit: str | None) -> str:
        from evalpin.files.toml_text import parse_toml

        snapshot = self.suite.snapshot
        version = self.settings.get("version")
        if not version and snapshot.has("pyproject.toml"):
            # Only a label depends on it, so a fault in this file stops nothing.
            with suppress(EvalpinError, AttributeError):
                project = parse_toml(snapshot.text("pyproject.toml"), "pyproject.toml")
                poetry = project.get("tool", {}).get("poetry", {})
                version = project.get("project", {}).get("version") or poetry.get("version")
        return str(version or (commit[:7] if commit else "uncommitted"))


def agent_pin(parts: AgentParts) -> str:
    return roll_up("agent", {"code": parts["code"], "env": parts["env"], "service": parts["service"]})
