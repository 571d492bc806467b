"""Asking a judge for a verdict."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evalpin.errors import EvalpinError
from evalpin.files.json_text import canonical
from evalpin.pins.digests import digest, roll_up
from evalpin.runner.agents import DEFAULT_TIMEOUT
from evalpin.runner.answers import from_printed, text_of, transcript
from evalpin.runner.faults import Crashed
from evalpin.runner.pool import Pool
from evalpin.runner.workspace import Workspace, moved
from evalpin.runs.ledger import Answer, Verdict
from evalpin.suite.graders import PLACEHOLDER
from evalpin.suite.layout import JudgeFiles
from evalpin.suite.settings import setting_error

if TYPE_CHECKING:
    from evalpin.runner.models import Model


class JudgeUnusable(EvalpinError):
    """The judge cannot be asked at all."""


def judge_identity(pin: str, rubric_pins: list[str]) -> str:
    """Equal for two judges that would give the same verdicts."""
    return roll_up("grader", {"judge": pin, "rubrics": digest(" ".join(rubric_pins))})


def render(template: str, item: dict[str, Any]) -> str:
    """The prompt, filled in one pass, so that a placeholder in an agent's output stays text."""
    texts = {name: "" if value is None else text_of(value) for name, value in item.items()}
    if re.search(PLACEHOLDER, template):
        return re.sub(PLACEHOLDER, lambda found: texts[found[1].lower()], template)
    if texts["transcript"] == f"user: {texts['input']}\nassistant: {texts['output']}":
        texts["transcript"] = ""
    order = ("rubric", "input", "transcript", "output", "expectation")
    sections = [f"<{name}>\n{texts[name]}\n</{name}>" for name in order if texts[name] or name == "output"]
    return "\n\n".join([template.rstrip(), *sections]).lstrip()


class Judge:
    """One snapshot's judge with given rubric texts. Nothing is started or copied until the first call."""

    def __init__(self, files: JudgeFiles, workspace: Workspace, rubrics: Mapping[str, str]) -> None:
        suite = workspace.suite
        self.name, self.files, self.settings, self.workspace = files.name, files, files.settings, workspace
        texts = [rubrics[name] for name in self.settings.get("rubrics", [])]
        self.identity = judge_identity(suite.summary["judges"][self.name]["pin"], list(map(digest, texts)))
        self.timeout = self.settings.get("timeout", DEFAULT_TIMEOUT)
        self._rubric = "\n\n".join(texts)
        self._template = suite.prompts[self.name] or ""
        self._pool: Pool | None = None
        self._model: Model | None = None
        workspace.in_use.update(files.code.values())

    def require_callable(self) -> None:
        if not self.settings.keys() & {"model", "call", "command"}:
            raise JudgeUnusable(
                f"{self.files.source}: judge `{self.name}` has no `model`, `call` or `command`",
                hint=f"set one in {self.files.folder}/judge.toml, or use `evalpin record` if another tool grades",
            )

    def grade(self, given: dict[str, Any], answer: Answer, expectation: Any) -> Verdict:
        """A verdict on one answer; `given` has `input` or `turns`. An outage raises `Unavailable`."""
        self.require_callable()
        item = {
            "input": given.get("turns", given.get("input")),
            "output": answer["output"],
            "transcript": transcript(given.get("turns") or [given.get("input")], answer),
            "expectation": expectation,
            "rubric": self._rubric,
        }
        item["prompt"] = render(self._template, item)
        started = time.perf_counter()
        try:
            if "model" in self.settings and self._model is None:
                # Importing an SDK takes a second or so, which is no part of the model's latency.
                self._open_model()
                started = time.perf_counter()
            verdict = self._ask(item)
        except Crashed as crash:
            verdict = {"passed": None, "reason": str(crash)}
        except EvalpinError as error:
            raise JudgeUnusable(error.message, error.hint) from None
        verdict["seconds"] = round(time.perf_counter() - started, 3)
        return verdict

    def _ask(self, item: dict[str, Any]) -> Verdict:
        if "model" in self.settings:
            return (self._model or self._open_model()).ask(item["prompt"])
        if "call" in self.settings:
            with (self._pool or self._open_pool()).lease() as worker:
                return read_verdict(worker.call(item))
        place = self.workspace.place()
        folder = place.root / self.files.folder
        # A script is looked for beside judge.toml first, then from the project root, where the command runs.
        command = [
            str(folder / word) if word.removeprefix("./") in self.files.code else moved(word, place)
            for word in self.settings["command"]
        ]
        stdin = canonical(item).encode(errors="replace") + b"\n"
        reply = from_printed(
            self.workspace.children.call(command, place.root, place.env, stdin, self.timeout), "passed"
        )
        if isinstance(reply, str):
            with suppress(ValueError):
                reply = json.loads(reply.strip().rpartition("\n")[2].lower())
        return read_verdict(reply)

    def _open_model(self) -> "Model":
        from evalpin.runner.models import Model

        with self.workspace.lock:
            self._model = self._model or Model(self.files, self.timeout)
            return self._model

    def _open_pool(self) -> Pool:
        place = self.workspace.place()
        outside = [place.root / path for path in self.settings.get("paths", [])]
        with self.workspace.lock:
            self._pool = self._pool or Pool(
                self.workspace.children,
                place,
                target=self.settings["call"],
                search=[
                    place.root / self.files.folder,
                    place.root,
                    place.root / "src",
                    *filter(lambda at: at.is_dir(), outside),
                ],
                timeout=self.timeout,
                subject=f"judge `{self.name}`:",
                hint=f"correct the code, or `call` in {self.files.source}",
                on_import=self._imported,
            )
            return self._pool

    def _imported(self, path: str, _is_entry: bool) -> None:
        if path not in self.files.code.values():
            with self.workspace.lock:
                raise setting_error(
                    self.workspace.suite.snapshot,
                    self.files.source,
                    (*self.files.trail, "paths"),
                    f"judge `{self.name}` imports {path}, which its pin does not cover",
                    f'add "{path}" to the judge\'s `paths`, then run `evalpin lock`',
                )


def read_verdict(reply: Any) -> Verdict:
    """Only a real true or false is a verdict."""
    fields = reply if isinstance(reply, dict) else {"passed": reply}
    if not isinstance(fields.get("passed"), bool):
        raise Crashed(
            f"no verdict in {canonical(reply)[:120]}; expected true, false or {{passed, score, reason}}"
        )
    verdict: Verdict = {"passed": fields["passed"]}
    if isinstance(fields.get("score"), int | float):
        verdict["score"] = fields["score"]
    if fields.get("reason"):
        verdict["reason"] = text_of(fields["reason"])
    if isinstance(fields.get("cost"), int | float):
        verdict["cost"] = fields["cost"]
    if fields.get("model"):
        verdict["model"] = str(fields["model"])
    return verdict
