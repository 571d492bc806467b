"""The git program, run on one repository."""

import os
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from evalpin.errors import EvalpinError, Undecided

CHUNK = 1 << 20
# Git sets these for its hooks. A child that inherits them works on the wrong repository or index.
_LOCATING = frozenset(
    "GIT_" + name
    for name in (
        "ALTERNATE_OBJECT_DIRECTORIES",
        "COMMON_DIR",
        "DIR",
        "IMPLICIT_WORK_TREE",
        "INDEX_FILE",
        "NAMESPACE",
        "OBJECT_DIRECTORY",
        "PREFIX",
        "WORK_TREE",
    )
)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def run_git(
    folder: Path, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", "--literal-pathspecs", *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env=clean_environment() | (env or {}),
        )
    except FileNotFoundError:
        raise EvalpinError("the git program was not found", hint="install git and put it on PATH") from None


def split_paths(output: bytes) -> list[str]:
    """The entries of a `-z` listing."""
    return output.decode(errors="surrogateescape").split("\0")[:-1]


class Repository:
    def __init__(self, folder: Path) -> None:
        """The repository that holds `folder`."""
        found = run_git(
            folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"
        )
        if found.returncode:
            cause = found.stderr.decode(errors="replace").strip()
            if "not a git repository" in cause:
                raise EvalpinError(f"{folder} is not in a git repository", hint="run `git init` there")
            raise EvalpinError(f"git cannot open {folder}: {cause}")
        self.top, self.git_dir, self.common_dir = map(Path, os.fsdecode(found.stdout).splitlines())

    def git(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        done = run_git(self.top, *arguments, stdin=stdin, env=env)
        if done.returncode:
            raise EvalpinError(
                f"`git {' '.join(arguments[:3])}` failed: {done.stderr.decode(errors='replace').strip()}"
            )
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return self.git(*arguments, stdin=stdin, env=env).decode(errors="replace").strip()

    def find(self, revision: str) -> str | None:
        """The commit that `revision` names, if this clone has it."""
        found = run_git(self.top, "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return None if found.returncode else found.stdout.decode().strip()

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        if revision.startswith("HEAD") and not self.find("HEAD"):
            raise EvalpinError(f"there is no `{revision}`: nothing is committed yet", hint="run `git commit`")
        if self.shallow:
            raise Undecided(f"`{revision}` is not in this shallow clone", hint=self.fetch_hint(revision))
        raise EvalpinError(
            f"`{revision}` is not a revision of this repository", hint=self.fetch_hint(revision)
        )

    @property
    def shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def fetch_hint(self, revision: str = "") -> str:
        deepen = " --unshallow" if self.shallow else ""
        remote, _, branch = revision.partition("/")
        if branch and remote in self.text("remote").split():
            branch = branch.split("~")[0].split("^")[0]
            return f"run `git fetch{deepen} {remote} +refs/heads/{branch}:refs/remotes/{remote}/{branch}`"
        if self.shallow:
            return 'run `git fetch --unshallow --tags origin "+refs/heads/*:refs/remotes/origin/*"`'
        return "see `git log --oneline --all`, or run `git fetch`"

    @cached_property
    def _objects(self) -> subprocess.Popen[bytes]:
        # Unlike a library reader, this fetches what a partial clone lacks.
        import weakref

        process = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=self.top,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=clean_environment(),
        )
        weakref.finalize(self, _end, process)
        return process

    def chunks(self, name: str) -> Iterator[bytes] | None:
        """An object's content, or None where there is none. Finish or close it before asking for the next."""
        process = self._objects
        request, reply = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        request.write(os.fsencode(name) + b"\n")
        request.flush()
        size = reply.readline().rpartition(b" ")[2].strip()
        if not size:
            del self._objects
        return self._content(reply, int(size)) if size.isdigit() else None

    def _content(self, reply: IO[bytes], left: int) -> Iterator[bytes]:
        try:
            while left:
                chunk = reply.read(min(left, CHUNK))
                if not chunk:
                    raise EvalpinError("git stopped in the middle of an object", hint="run `git fsck`")
                left -= len(chunk)
                yield chunk
        finally:
            if left:
                _end(self.__dict__.pop("_objects"))
            else:
                reply.read(1)

    def read(self, name: str) -> bytes | None:
        """A small object by id or as `REVISION:PATH`."""
        chunks = self.chunks(name)
        return None if chunks is None else b"".join(chunks)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.__exit__(None, None, None)
