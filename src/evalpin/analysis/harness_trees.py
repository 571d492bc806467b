"""A tree that joins one run's agent with parts of two suites."""

import os
from collections.abc import Mapping
from typing import Any

from evalpin.errors import EvalpinError
from evalpin.git.copies import commit_files
from evalpin.git.snapshot import Snapshot
from evalpin.git.stored import Commit
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.suite import Suite
from evalpin.suite.settings import CONFIG

SUITE_PARTS = ("rubrics", "judges", "cases")


class Inseparable(Exception):
    """No tree holds just these parts; the text says why."""


def _files(suite: Suite, part: str) -> set[str]:
    layout = suite.layout
    if part == "rubrics":
        return set(layout.rubrics.values())
    if part == "judges":
        return {path for judge in layout.judges.values() for path in judge.paths} - {CONFIG}
    return {*layout.case_files, *(path for group in layout.fixtures.values() for path in group.values())}


def join(agent: AgentCode, sources: Mapping[str, Suite], name: str) -> Suite:
    """The agent's tree with each part of the suite from its source. The pins prove that it is that."""
    base = agent.suite
    origins: dict[str, Snapshot] = dict.fromkeys(
        set(base.snapshot.paths()) - set(base.layout.paths), base.snapshot
    )
    config: dict[str, Any] = {key: value for key, value in base.config.items() if key not in SUITE_PARTS}
    holders: dict[str, dict[str, Snapshot]] = {}
    for part, suite in sources.items():
        config |= {key: value for key, value in suite.config.items() if key == part}
        for path in _files(suite, part):
            origins[path] = suite.snapshot
            holders.setdefault(path, {})[part] = suite.snapshot
    for path in agent.paths:
        origins[path] = base.snapshot
        holders.setdefault(path, {})["agent"] = base.snapshot
    joined = Suite(_commit(origins, config, base.snapshot, name))
    try:
        pins: Mapping[str, Any] = joined.pins
        if AgentCode(joined).code == agent.code and all(
            pins[part] == dict(suite.pins)[part] for part, suite in sources.items()
        ):
            return joined
        cause = "a file has moved between the agent and the suite"
    except EvalpinError as error:
        cause = f"the old and new parts do not fit together ({error.message})"
    torn = {path: parts for path, parts in holders.items() if len({s.key(path) for s in parts.values()}) > 1}
    if torn:
        parts = sorted({part for each in torn.values() for part in each})
        files, them = listed(sorted(torn), 3), "them" if len(torn) > 1 else "it"
        cause = f"{files} changed, and the {' and the '.join(parts)} share {them}"
    raise Inseparable(cause)


def _commit(origins: Mapping[str, Snapshot], config: dict[str, Any], base: Snapshot, name: str) -> Commit:
    import tomli_w

    project = base.project
    repository = project.repository
    places = {os.fsencode(project.prefix + path): snapshot for path, snapshot in origins.items()}
    blob = repository.text("hash-object", "-w", "--stdin", stdin=tomli_w.dumps(config).encode())
    entries = [b"100644 %b\t%b" % (blob.encode(), os.fsencode(project.prefix + CONFIG))]
    on_disk = [path for path, snapshot in origins.items() if not isinstance(snapshot, Commit)]
    for commit in {snapshot for snapshot in places.values() if isinstance(snapshot, Commit)}:
        listing = repository.git("ls-tree", "-r", "-z", commit.sha, "--", project.prefix or ".").split(b"\0")
        entries += [entry for entry in listing if places.get(entry.partition(b"\t")[2]) is commit]
    # Nothing refers to this commit, so git removes it in time.
    return Commit(project, commit_files(project, name, on_disk, entries), name)
