"""The process in which a user's Python function runs. Run as a script; it imports little, to start fast.

Messages are marshalled, behind their length. The first names the function. A request is (number, arguments,
context, timeout); its reply is (number, kind, value, newly imported files of the project).
"""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

_STAR_ARGS, _COROUTINE, _GENERATOR = 0x4, 0x80, 0x220
_ANSWER_KEYS = ("output", "tool_calls", "messages", "cost", "model", "passed", "score", "reason")
_OUTAGE_STATUS, _REFUSED_STATUS = (429, 502, 503, 504, 529), (401, 403)
_DISK_FULL = 28
_LONGEST_ERROR = 20_000
_OUTAGE_NAMES = {"RateLimitError", "APIConnectionError", "ConnectionError", "ConnectError", "gaierror"}


def send(pipe: "IO[bytes]", message: object) -> None:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def receive(pipe: "IO[bytes]") -> "Any":
    size = int.from_bytes(pipe.read(8))
    data = pipe.read(size)
    return marshal.loads(data) if size and len(data) == size else None


def _inside(path: str, folder: str) -> bool:
    """Whether a file is the project's own, which those of a virtual environment in it are not."""
    path = os.path.normcase(os.path.abspath(path)) + os.sep
    return path.startswith(os.path.normcase(folder) + os.sep) and f"{os.sep}site-packages{os.sep}" not in path


def _import_from_source(root: str) -> None:
    """A .pyc counts as fresh after an edit that keeps the size within one second; the pin would not agree."""
    # importlib.machinery has the same classes, behind a millisecond of imports for every worker.
    machinery: Any = sys.modules["_frozen_importlib_external"]

    def get_code(self: "Any", name: str) -> "Any":
        if _inside(self.path, root):
            return self.source_to_code(self.get_data(self.path), self.path)
        return machinery.SourceLoader.get_code(self, name)

    machinery.SourceFileLoader.get_code = get_code


def _module_name(name: str, search: list[str]) -> str:
    """The name to import a module by. One that is called like a standard module must not take its place."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names:
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(top, search)
        if spec and spec.origin:
            # While the standard one is still the first on the path.
            for needed in ("asyncio", "inspect", "json"):
                __import__(needed)
            if top in sys.modules:
                package = sys.modules["_project"] = type(sys)("_project")
                package.__path__ = search
                return f"_project.{name}"
    return name


class Function:
    def __init__(self, setup: "dict[str, Any]") -> None:
        self.root, self.original = setup["root"], setup["original"]
        self._seen = set(sys.modules)
        if self.original:
            # An editable install points at today's files.
            sys.path[:] = [
                self.root + os.path.abspath(at)[len(self.original) :] if _inside(at, self.original) else at
                for at in sys.path
            ]
        name, _, attributes = setup["target"].partition(":")
        name = _module_name(name.removesuffix(".py").removeprefix("./").replace("/", "."), setup["search"])
        sys.path[:0] = setup["search"]
        _import_from_source(self.root)
        __import__(name)
        self.call: Any = sys.modules[name]
        self.file = getattr(self.call, "__file__", None)
        for attribute in attributes.split("."):
            self.call = getattr(self.call, attribute)
        if not callable(self.call):
            raise TypeError(f"`{attributes}` is not a function")
        if isinstance(self.call, type):
            raise TypeError(f"`{attributes}` is a class; name a function, or a method of an instance")
        if getattr(getattr(self.call, "__code__", None), "co_flags", 0) & _GENERATOR:
            raise TypeError(f"`{attributes}` is a generator; name a function that returns the whole answer")
        if type(self.call) is type(send) and not hasattr(self.call, "__wrapped__"):
            code = self.call.__code__
            names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
            needed = code.co_argcount - len(self.call.__defaults__ or ())
            self.is_async = bool(code.co_flags & _COROUTINE)
            unfilled = set(names[code.co_argcount :]) - {*(self.call.__kwdefaults__ or ()), "context", "ctx"}
            if names[:1] == ["self"]:
                raise TypeError(
                    f"`{attributes}` needs an instance; make one in the module and name its method"
                )
            if needed > 2 or unfilled or not (code.co_argcount or code.co_flags & _STAR_ARGS):
                raise TypeError(f"`{attributes}({', '.join(names)})` must take (input) or (input, context)")
        else:
            import inspect

            parameters = inspect.signature(self.call).parameters
            names = list(parameters)
            needed = sum(
                p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values()
            )
            self.is_async = inspect.iscoroutinefunction(self.call)
        self._keyword = next((name for name in ("context", "ctx") if name in names[1:]), None)
        self._needs_second = needed > 1
        self.folder = os.getcwd()

    def __call__(self, value: object, context: object) -> "Any":
        if context is not None and self._keyword:
            return self.call(value, **{self._keyword: context})
        return self.call(value, context) if context is not None and self._needs_second else self.call(value)

    def imported(self) -> list[str]:
        """The project's files, in the copy or the original, that were imported since the last time."""
        if len(sys.modules) == len(self._seen):
            return []
        modules = dict(sys.modules)
        new, self._seen = modules.keys() - self._seen, set(modules)
        files = (getattr(modules[name], "__dict__", {}).get("__file__") for name in new)
        roots = [self.root, *([self.original] if self.original else [])]
        return [
            file for file in files if isinstance(file, str) and any(_inside(file, root) for root in roots)
        ]


def _as_json(value: "Any") -> "Any":
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    import decimal
    import enum
    import uuid

    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, uuid.UUID | os.PathLike):
        return str(value)
    raise TypeError(f"the answer holds a {type(value).__name__}, which is not JSON")


def _returned(value: object) -> tuple[str, object]:
    if type(value) in (str, bool):
        return "value", value
    import json

    # The rest, such as an SDK's own response, is never read and need not be JSON.
    if isinstance(value, dict) and "output" in value:
        value = {key: value[key] for key in _ANSWER_KEYS if key in value}
    elif hasattr(value, "output"):
        found = ((key, getattr(value, key, None)) for key in _ANSWER_KEYS)
        value = {key: held for key, held in found if key == "output" or not (held is None or callable(held))}
    return "json", json.dumps(value, default=_as_json, allow_nan=False)


def _describe(error: BaseException, root: str) -> str:
    where, frame = "", error.__traceback__
    places = []
    while frame:
        places.append((frame.tb_frame.f_code.co_filename, frame.tb_lineno))
        frame = frame.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
    for file, line in places:
        if not file.startswith("<") and file != __file__ and _inside(file, root):
            where = f"{os.path.relpath(file, root).replace(os.sep, '/')}:{line}: "
    try:
        said = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        said = ""
    return f"{where}{type(error).__name__}{': ' * bool(said)}{said}"[:_LONGEST_ERROR]


def _raised(error: BaseException, root: str) -> tuple[str, object]:
    text, causes = _describe(error, root), [error]
    # SDKs, urllib and task groups wrap the cause in an error of their own.
    for cause in causes:
        holder = getattr(cause, "response", None)
        status = getattr(cause, "status_code", None) or getattr(holder, "status_code", None)
        names = {kind.__name__ for kind in type(cause).__mro__}
        if names & {"HTTPError", "APIError", "ClientResponseError"}:
            status = status or getattr(cause, "status", None) or getattr(cause, "code", None)
        if status in _REFUSED_STATUS or (isinstance(cause, OSError) and cause.errno == _DISK_FULL):
            return "unavailable", (text, None, True)
        provider_fault = status == 500 and "APIStatusError" in names
        if (
            provider_fault
            or status in _OUTAGE_STATUS
            or (names & _OUTAGE_NAMES and "BrokenPipeError" not in names)
        ):
            headers = getattr(holder, "headers", None) or getattr(cause, "headers", None)
            wait = str(headers.get("retry-after")) if headers and hasattr(headers, "get") else ""
            return "unavailable", (text, float(wait) if wait.isdecimal() else None, False)
        inner = [cause.__cause__, getattr(cause, "reason", None)]
        inner += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
        causes += [each for each in inner if isinstance(each, BaseException) and each not in causes]
    return "raised", text


def _leave() -> None:
    """Exit handlers flush traces. Threads that the user's code left running must not hold the process."""
    if executors := sys.modules.get("concurrent.futures.process"):
        # The exit handler of multiprocessing would wait for their idle processes.
        executors._python_exit()
    if atexit := sys.modules.get("atexit"):
        atexit._run_exitfuncs()
    os._exit(0)


def _serve(function: Function, requests: "IO[bytes]", replies: "IO[bytes]") -> None:
    loop = None
    while request := receive(requests):
        number, value, context, _ = request
        try:
            if not context or not context["turn"]:
                # Where an earlier trial went must not decide this one.
                os.chdir(function.folder)
            result = function(value, context)
            if hasattr(result, "__await__"):
                import asyncio

                loop = loop or asyncio.new_event_loop()
                result = loop.run_until_complete(result)
            reply = _returned(result)
        except BaseException as error:
            reply = _raised(error, function.root)
        send(replies, (number, *reply, function.imported()))
    _leave()


def _serve_async(function: Function, requests: "IO[bytes]", replies: "IO[bytes]") -> None:
    import asyncio
    import threading

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    # How long the loop has been kept from running, by a blocking call in a coroutine.
    blocked = 0.0
    tasks = set()

    def beat(due: float) -> None:
        nonlocal blocked
        late = loop.time() - due
        blocked += late if late > 0.02 else 0
        loop.call_later(0.05, beat, loop.time() + 0.05)

    async def answer(number: int, value: object, context: object, timeout: float) -> None:
        limit, blocked_before = asyncio.timeout(timeout), blocked
        try:
            async with limit:
                reply = _returned(await function(value, context))
        except BaseException as error:
            reply = _raised(error, function.root)
        if limit.expired():
            await asyncio.sleep(0.06)
            reply = ("crowded" if blocked - blocked_before > timeout / 10 else "late"), None
        send(replies, (number, *reply, function.imported()))

    def begin(request: "Any") -> None:
        task = loop.create_task(answer(*request))
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    def listen() -> None:
        while request := receive(requests):
            loop.call_soon_threadsafe(begin, request)
        _leave()

    threading.Thread(target=listen, daemon=True).start()
    beat(loop.time())
    loop.run_forever()


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What the user's code prints or reads must not touch the messages.
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if hasattr(os, "register_at_fork"):
        # A forked child that held the pipe would hide this process's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, replies.fileno(), False))
    if not (setup := receive(requests)):
        return
    try:
        function = Function(setup)
    except BaseException as error:
        send(replies, (0, "raised", _describe(error, setup["root"]), []))
        return
    send(replies, (0, "ready", (function.is_async, function.file), function.imported()))
    (_serve_async if function.is_async else _serve)(function, requests, replies)


if __name__ == "__main__":
    main()
