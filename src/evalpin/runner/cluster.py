"""A run's calls on the workers of a Dask cluster. Retries, caps, checks and the ledger stay on this machine."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from evalpin.errors import EvalpinError, Undecided
from evalpin.runner import outpost
from evalpin.runner.agents import Agent
from evalpin.runner.bench import MAX_JOBS, Bench
from evalpin.runner.faults import Again, Stopped, Unavailable
from evalpin.runner.judges import Judge
from evalpin.runner.workspace import wanted_file
from evalpin.runs.ledger import Answer, Verdict
from evalpin.suite.cases import Case

_CONNECT_SECONDS, _WORKER_SECONDS = 10, 60


class ClusterWorkers:
    def __init__(self, client: Any, bench: Bench, agent: Agent, version: str) -> None:
        self._client, self._bench, self._agent = client, bench, agent
        self._token = f"evalpin-{os.urandom(8).hex()}"
        parcel = outpost.pack(agent, version)
        # A task's result, unlike scattered data, is made again when the workers that hold it die.
        self._parcel = client.submit(bytes, parcel, key=self._token)
        self._deserted = False
        self._lock = threading.Lock()
        self._counted = 0.0, True

    def answer(self, case: Case, trial: int) -> Answer:
        answer: Answer = self._call(outpost.answer, case.id, trial)
        error, code = answer.get("error", ""), self._agent.code
        # What a worker lacks says nothing about the agent.
        if "ModuleNotFoundError" in error:
            raise Unavailable(f"on a worker, {error}", lasting=True)
        if (
            (path := wanted_file(error))
            and path not in code.paths
            and (code.suite.project.root / path).exists()
        ):
            raise Unavailable(
                f"the workers lack {path}; add it to [agent] paths, or make it in setup", lasting=True
            )
        return answer

    def grade(self, judge: Judge, given: dict[str, Any], answer: Answer, expectation: Any) -> Verdict:
        verdict: Verdict = self._call(outpost.grade, judge.name, [given, answer, expectation])
        return verdict

    def _has_workers(self) -> bool:
        with self._lock:
            if time.monotonic() - self._counted[0] > 1:
                self._counted = time.monotonic(), bool(self._client.nthreads())
            return self._counted[1]

    def _call(self, task: Callable[..., Any], *arguments: object) -> Any:
        from distributed import KilledWorker

        # As text, Dask cannot take a part of an input or an answer for a task or the key of one.
        request = json.dumps(arguments)
        try:
            if self._deserted or self._client.status != "running":
                raise CancelledError
            future = self._client.submit(outpost.serve, self._token, self._parcel, task, request, pure=False)
            finished, staffed = threading.Event(), time.monotonic()
            future.add_done_callback(lambda _: finished.set())
            while not finished.wait(1) and not future.done():
                if self._bench.children.closed:
                    raise Stopped
                staffed = time.monotonic() if self._has_workers() else staffed
                if time.monotonic() - staffed > _WORKER_SECONDS:
                    raise CancelledError
            kind, value, unpinned = future.result()
        except KilledWorker:
            raise Unavailable("the workers that took this call died") from None
        except (CancelledError, OSError):
            self._deserted = True
            raise Unavailable("the cluster lost its scheduler or all its workers", lasting=True) from None
        except ImportError as error:
            raise EvalpinError(f"the cluster cannot load evalpin: {error}", hint=outpost.INSTALL) from None
        self._agent.unpinned.update(unpinned)
        if kind == "value":
            return json.loads(value)
        if kind == "again":
            raise Again
        raise {"unavailable": Unavailable, "undecided": Undecided, "error": EvalpinError}[kind](*value)

    def close(self) -> None:
        """Workers also clean up by themselves once the scheduler has forgotten this client."""
        if not self._deserted:
            with suppress(Exception):
                self._client.run(
                    outpost.leave, self._token, on_error="ignore", callback_timeout=_CONNECT_SECONDS
                )


@contextmanager
def on_cluster(bench: Bench, agent: Agent, version: str) -> Iterator[ClusterWorkers]:
    address = bench.controls.scheduler
    try:
        import distributed
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise EvalpinError(
            "--scheduler needs Dask, which is not installed", hint="install evalpin with its extra `dask`"
        ) from None
    # It logs tracebacks for what is reported here in a line.
    for name in ["tornado", *logging.root.manager.loggerDict]:
        if name.partition(".")[0] in ("distributed", "tornado"):
            logger = logging.getLogger(name)
            logger.handlers, logger.propagate = [logging.NullHandler()], False
    dask: Any = distributed
    try:
        # A client that fails on its address takes 20 seconds to go away.
        secure = resolve_address(str(address)).startswith(("tls:", "wss:"))
        if secure and not dask.Security().get_connection_args("client").get("ssl_context"):
            raise EvalpinError(
                f"{address} needs certificates", hint="set distributed.comm.tls in Dask's configuration"
            )
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise EvalpinError(
            f"`{address}` is no scheduler's address: {error}", "write tcp://HOST:PORT"
        ) from None
    except OSError:
        raise Undecided(
            f"no Dask scheduler answers at {address}", hint="start it, or correct the address"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise Undecided(
                f"the scheduler at {address} has no workers", f"run `dask worker {address}`"
            ) from None
        if not bench.controls.jobs and "jobs" not in agent.code.suite.config.get("run", {}):
            bench.jobs = min(max(sum(client.nthreads().values()), 1), MAX_JOBS)
        workers = ClusterWorkers(client, bench, agent, version)
        try:
            yield workers
        finally:
            workers.close()
