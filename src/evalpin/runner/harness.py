"""Running the team's own eval tool on a snapshot, and reading what that very run wrote."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from evalpin.errors import EvalpinError, Undecided
from evalpin.pins.agent import AgentCode
from evalpin.pins.drift import listed
from evalpin.pins.outputs import RESULT_SUFFIXES
from evalpin.runner.bench import Bench
from evalpin.runner.limits import OutOfTime
from evalpin.runner.processes import last_words
from evalpin.runner.workspace import moved
from evalpin.runs.importers import Options, Results
from evalpin.runs.recording import read_for
from evalpin.suite.settings import HarnessSettings

TRIALS, RESULTS = "{trials}", "{results}"
_DEFAULT_SECONDS = 6 * 3600
# promptfoo's cache outlives a change to the code that a provider imports, so the old agent would answer.
_NO_CACHE = {"PROMPTFOO_CACHE_ENABLED": "false"}


def takes(settings: HarnessSettings, placeholder: str) -> bool:
    return any(placeholder in word for word in settings["command"])


def run_harness(bench: Bench, code: AgentCode, settings: HarnessSettings, trials: int) -> tuple[Results, str]:
    """The results, and where their file stays.

    These tools exit with an error when a case fails, so only the file says whether the run worked.
    """
    suite = code.suite
    workspace = bench.workspace(suite)
    workspace.in_use.update(code.paths, suite.layout.paths)
    place, pattern = workspace.place(), settings["results"]
    folder = bench.children.folder() if takes(settings, RESULTS) else place.root
    if folder != place.root:
        (folder / pattern).parent.mkdir(parents=True, exist_ok=True)
    command = [
        moved(word, place).replace(TRIALS, str(trials)).replace(RESULTS, str(folder / pattern))
        for word in settings["command"]
    ]
    earlier = _result_files(folder, pattern)
    with tempfile.TemporaryFile() as log:
        process = bench.children.start(
            command, place.root, place.env | _NO_CACHE, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            status = _wait(bench, process, settings.get("timeout", _DEFAULT_SECONDS), command[0])
        finally:
            bench.children.end(process)
        said = bench.secrets.hide(last_words(log))
    bench.require_unedited()
    fresh = [path for path, stamp in _result_files(folder, pattern).items() if earlier.get(path) != stamp]
    if not fresh:
        raise (Undecided if status else EvalpinError)(
            f"the harness wrote no new `{pattern}` in {suite.snapshot.name}, and exited with status {status}{said}",
            hint="check `command` and `results` under [harness] in evals/evalpin.toml"
            + "; a copy lacks ignored files unless [agent] link or setup brings them" * bool(place.original),
        )
    if len(fresh) > 1:
        raise EvalpinError(
            f"the harness wrote several result files: {listed(sorted(path.name for path in fresh), 4)}",
            hint="narrow `results` under [harness] in evals/evalpin.toml to one of them",
        )
    if not fresh[0].resolve().is_relative_to(folder):
        raise EvalpinError(f"{pattern} leads out of the project", hint="use a path inside it, without links")
    project, kept = suite.project, fresh[0]
    if folder != project.root:
        # The folder goes with this command, and results that cannot be read have still been paid for.
        kept = project.local / "harness" / f"last{fresh[0].suffix}"
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(fresh[0], kept)
    results = read_for(suite, fresh[0], Options(), project.show(kept))
    if cached := sum(trial.cached for trial in results.trials):
        raise Undecided(
            f"the harness took {cached:,} of {len(results.trials):,} answers from its cache, so they are no new trials",
            hint="turn the cache off in `command` under [harness] (promptfoo: --no-cache)",
        )
    return results, project.show(kept)


def _wait(bench: Bench, process: subprocess.Popen[bytes], seconds: float, program: str) -> int:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if bench.controls.deadline is not None and time.monotonic() >= bench.controls.deadline:
            raise OutOfTime
        if bench.controls.progress:
            bench.controls.progress(f"running {os.path.basename(program)}", 0, 1)
        try:
            return process.wait(0.2)
        except subprocess.TimeoutExpired:
            continue
    raise Undecided(
        f"the harness did not finish within {seconds:g} s",
        hint="raise `timeout` under [harness] in evals/evalpin.toml",
    )


def _result_files(folder: Path, pattern: str) -> dict[Path, tuple[int, ...]]:
    """The files that the setting stands for, each with a stamp that any write changes."""
    named = folder / pattern
    if named.is_dir():
        paths = [path for path in named.iterdir() if path.name.endswith(RESULT_SUFFIXES)]
    else:
        paths = [named] if named.exists() else list(folder.glob(pattern))
    return {
        path: ((found := path.stat()).st_size, found.st_mtime_ns, found.st_ino)
        for path in paths
        if path.is_file()
    }
