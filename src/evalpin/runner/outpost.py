"""A run's pinned files on a Dask worker: unpacked, proved by hash, and called as they are locally."""

import io
import json
import os
import stat
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalpin import __version__
from evalpin.errors import EvalpinError, Undecided
from evalpin.git.project import Project
from evalpin.git.repository import run_git
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite
from evalpin.runner.agents import Agent
from evalpin.runner.bench import Bench, Controls
from evalpin.runner.faults import Again, Secrets, Stopped, Unavailable
from evalpin.runner.processes import Children

INSTALL = f"install evalpin {__version__} and the agent's packages on the scheduler and every worker"
MAX_PARCEL_BYTES = 512 << 20
_MANIFEST, _FILES = "manifest.json", "files/"
_LEASE_SECONDS = 2
_outposts: dict[str, "Outpost | EvalpinError"] = {}
_lock = threading.Lock()


def pack(agent: Agent, version: str) -> bytes:
    """The pinned files and the digests to expect of them. No ignored file and no variable's value is in it."""
    code, root = agent.code, agent.workspace.place().root
    suite, parcel, size = code.suite, io.BytesIO(), 0
    manifest = {
        "evalpin": __version__,
        "suite": suite.pins["suite"],
        "agent": code.parts(version),
        "timeout": agent.timeout,
        "original": str(suite.project.root),
    }
    with zipfile.ZipFile(
        parcel, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest))
        for path in dict.fromkeys([*code.paths, *suite.layout.paths]):
            found = (root / path).lstat()
            if stat.S_ISDIR(found.st_mode):
                raise EvalpinError(
                    f"{path}: a submodule cannot be sent to a cluster",
                    hint="use --shard, or narrow [agent] paths",
                )
            if (size := size + found.st_size) > MAX_PARCEL_BYTES:
                raise EvalpinError(
                    f"the pinned files are over the limit of {MAX_PARCEL_BYTES >> 20} MiB for a cluster",
                    hint="use --shard, or narrow [agent] paths",
                )
            if stat.S_ISLNK(found.st_mode):
                link = zipfile.ZipInfo(_FILES + path)
                link.external_attr = found.st_mode << 16
                archive.writestr(link, os.fsencode(os.readlink(root / path)))
            else:
                archive.write(root / path, _FILES + path)
    return parcel.getvalue()


def _unpack(parcel: bytes, folder: Path) -> tuple[dict[str, Any], Path]:
    with zipfile.ZipFile(io.BytesIO(parcel)) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        # Links come last, so that no file is written through one.
        for entry in sorted(archive.infolist(), key=lambda entry: stat.S_ISLNK(entry.external_attr >> 16)):
            file, mode = Path(archive.extract(entry, folder)), entry.external_attr >> 16
            if stat.S_ISLNK(mode):
                file.unlink()
                file.symlink_to(os.fsdecode(archive.read(entry)))
            elif mode & stat.S_IXUSR:
                file.chmod(0o755)
    root = folder / _FILES
    # Pins are taken over the files that git lists, and this machine's ignore rules must hide none.
    run_git(root, "init", "-q", "--template=")
    run_git(root, "add", "--force", "--intent-to-add", ".")
    return manifest, root


class Outpost:
    def __init__(self, parcel: bytes, folders: Children) -> None:
        self._folders = folders
        manifest, root = _unpack(parcel, folders.folder())
        if manifest["evalpin"] != __version__:
            raise EvalpinError(
                f"it has evalpin {__version__}, not {manifest['evalpin']}", "install the same on all"
            )
        self.suite = Suite(WorkTree(Project(root)))
        code, expected = AgentCode(self.suite), manifest["agent"]
        if self.suite.pins["suite"] != manifest["suite"] or code.code != expected["code"]:
            raise Undecided("the files that it got do not have the run's pins", hint="run again")
        if code.parts()["env"] != expected["env"]:
            raise EvalpinError(
                f"it has other values of {', '.join(code.settings['env'])} than this run pins",
                hint="start every worker with the same values; evalpin does not send them",
            )
        self.cases = self.suite.cases
        self.bench = Bench(self.suite.config, Controls(timeout=manifest["timeout"]))
        self.bench.workspace(self.suite).original = Path(manifest["original"])
        self.agent, self.judges = self.bench.agent(code), self.bench.judges(self.suite)
        if code.parts(self.agent.service_version()) != expected:
            raise Undecided("it sees another version of the service", hint="check `version_url` from there")

    def close(self) -> None:
        self.bench.close()
        self._folders.close()


def answer(outpost: Outpost, case: str, trial: int) -> Any:
    given = outpost.agent.answer(outpost.cases[case], trial, outpost.agent.workspace)
    if "error" in given:
        given["error"] = given["error"].replace(os.path.join(outpost.suite.project.root, ""), "")
    return _hidden(outpost, given, "error")


def grade(outpost: Outpost, judge: str, item: list[Any]) -> Any:
    return _hidden(outpost, outpost.judges[judge].grade(*item), "reason")


def _hidden(outpost: Outpost, entry: Any, text: str) -> Any:
    """The client does not know the worker's secrets, so they are taken out here."""
    return entry | {key: outpost.bench.secrets.hide(entry[key]) for key in (text, "model") if key in entry}


def _open(token: str, parcel: bytes, worker: Any) -> Outpost:
    with _lock:
        if token not in _outposts:
            folders = Children()
            threading.Thread(target=_leave_when_forgotten, args=(token, worker), daemon=True).start()
            try:
                _outposts[token] = Outpost(parcel, folders)
            except EvalpinError as error:
                _outposts[token] = error
            finally:
                if not isinstance(_outposts.get(token), Outpost):
                    folders.close()
        found = _outposts[token]
    if isinstance(found, EvalpinError):
        raise found
    return found


def serve(token: str, parcel: bytes, task: Callable[..., Any], request: str) -> tuple[str, Any, list[str]]:
    """The Dask task for one call. Faults come back as plain values."""
    from distributed import get_worker

    worker, outpost = get_worker(), None
    try:
        outpost = _open(token, parcel, worker)
        result = task(outpost, *json.loads(request))
        outpost.bench.require_unedited()
        return "value", json.dumps(result), sorted(outpost.agent.unpinned)
    except (Again, Stopped):
        return "again", None, []
    except Unavailable as outage:
        secrets = outpost.bench.secrets if outpost else Secrets()
        return "unavailable", (secrets.hide(str(outage)), outage.retry_after, outage.lasting), []
    except (EvalpinError, OSError) as error:
        secrets = outpost.bench.secrets if outpost else Secrets()
        kind = "undecided" if isinstance(error, Undecided | OSError) else "error"
        return (
            kind,
            (f"worker {worker.address}: {secrets.hide(str(error))}", getattr(error, "hint", None)),
            [],
        )


def leave(token: str) -> None:
    with _lock:
        found = _outposts.pop(token, None)
    if isinstance(found, Outpost):
        found.close()


def _leave_when_forgotten(token: str, worker: Any) -> None:
    """The scheduler forgets the parcel when its client goes, however that came about."""
    from distributed.utils import sync

    with suppress(Exception):
        while sync(worker.loop, worker.scheduler.get_task_status, keys=[token])[token]:
            time.sleep(_LEASE_SECONDS)
    leave(token)
