"""Calling the agent of one snapshot."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.runner.answers import ANSWER_KEYS, from_printed, join_turns, read_answer
from evalpin.runner.faults import Crashed
from evalpin.runner.pool import Pool
from evalpin.runner.workspace import Workspace, moved
from evalpin.runs.ledger import Answer
from evalpin.suite.cases import Case
from evalpin.suite.settings import CONFIG, setting_error

if TYPE_CHECKING:
    from evalpin.runner.service import Service

DEFAULT_TIMEOUT = 300.0
Turn = Callable[[Any, dict[str, Any]], Any]


def inputs_of(case: Case) -> list[Any]:
    given = case.given
    return list(given["turns"]) if "turns" in given else [given["input"]]


class Agent:
    """Nothing is started or copied until the first call."""

    def __init__(self, code: AgentCode, workspace: Workspace, timeout: float | None) -> None:
        if code.kind is None:
            raise EvalpinError(
                f"{CONFIG} does not say how to call the agent in {code.suite.snapshot.name}",
                hint='under [agent], set `call = "module:function"`, `command = [...]` or `url = "..."`',
            )
        self.code, self.settings, self.workspace = code, code.settings, workspace
        self.timeout = timeout or self.settings.get("timeout", DEFAULT_TIMEOUT)
        # Imported files of the project that the pin does not cover.
        self.unpinned: set[str] = set()
        self._pinned = set(code.paths)
        self._pool: Pool | None = None
        self._service: Service | None = None
        if code.in_tree:
            workspace.in_use |= self._pinned

    @property
    def service(self) -> "Service":
        from evalpin.runner.service import Service

        with self.workspace.lock:
            self._service = self._service or Service(self.settings, self.workspace, self.timeout)
        return self._service

    def service_version(self) -> str:
        """What a service that runs elsewhere says that it is."""
        return self.service.version() if self.code.verified and not self.code.in_tree else ""

    def warm_up(self) -> None:
        """Let a Python agent in the work tree be imported while the cases are read."""
        if "call" in self.settings and isinstance(self.code.suite.snapshot, WorkTree):
            self._open_pool().warm_up()

    def answer(self, case: Case, trial: int, fixtures_from: Workspace) -> Answer:
        """One trial. It sees the case's input, and nothing else of the case."""
        folder = fixtures_from.fixtures(case.fixtures) if case.fixtures else None
        context = {
            "conversation_id": os.urandom(12).hex(),
            "trial": trial,
            "fixtures": folder and str(folder),
        }
        turns: list[Answer] = []
        history: list[dict[str, Any]] = []
        try:
            with self._conversation() as send:
                started = time.perf_counter()
                for number, given in enumerate(inputs_of(case)):
                    turns.append(read_answer(send(given, context | {"turn": number, "history": history})))
                    history += [
                        {"role": "user", "content": given},
                        {"role": "assistant", "content": turns[-1]["output"]},
                    ]
                answer = join_turns(turns)
                answer["seconds"] = round(time.perf_counter() - started, 3)
                return answer
        except Crashed as crash:
            self.workspace.require_supplied(str(crash))
            return {"error": str(crash)}
        except RecursionError:
            return {"error": "the answer is nested too deeply"}
        finally:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _conversation(self) -> Iterator[Turn]:
        if "call" in self.settings:
            with (self._pool or self._open_pool()).lease() as worker:
                yield worker.call
        elif "command" in self.settings:
            yield self._run_command
        else:
            with self.service.conversation() as post:
                yield lambda given, context: from_printed(
                    post(self._body(given, context), context["conversation_id"]), *ANSWER_KEYS
                )

    def _open_pool(self) -> Pool:
        place = self.workspace.place()
        hint = f"correct the code or `call` in {CONFIG}, and install evalpin where the agent's packages are"
        if place.original:
            hint = "a temporary copy has no ignored files; name those that it needs in [agent] link or setup"
        with self.workspace.lock:
            self._pool = self._pool or Pool(
                self.workspace.children,
                place,
                target=self.settings["call"],
                search=[place.root, place.root / "src"],
                timeout=self.timeout,
                subject="the agent",
                hint=hint,
                on_import=self._imported,
            )
            return self._pool

    def _imported(self, path: str, is_entry: bool) -> None:
        if path in self._pinned:
            return
        self.unpinned.add(path)
        if is_entry:
            with self.workspace.lock:
                raise setting_error(
                    self.code.suite.snapshot,
                    CONFIG,
                    ("agent", "paths"),
                    f"the agent's own module, {path}, is not in its pin",
                    "add it to `paths`, and check that git does not ignore it",
                )

    def _body(self, given: Any, context: dict[str, Any]) -> bytes:
        body = canonical({"input": given, "context": context} if self.settings.get("context") else given)
        # Half a surrogate pair in an earlier answer becomes JSON's escape for it.
        return body.encode(errors="backslashreplace")

    def _run_command(self, given: Any, context: dict[str, Any]) -> Any:
        place = self.workspace.place()
        env = {f"EVALPIN_{name.upper()}": str(context[name]) for name in ("conversation_id", "trial", "turn")}
        env |= {"EVALPIN_FIXTURES": context["fixtures"]} if context["fixtures"] else {}
        command = [moved(word, place) for word in self.settings["command"]]
        printed = self.workspace.children.call(
            command, place.root, place.env | env, self._body(given, context) + b"\n", self.timeout
        )
        return from_printed(printed, *ANSWER_KEYS)
