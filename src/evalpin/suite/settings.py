"""The shapes of evalpin.toml and judge.toml."""

import posixpath
import re
from typing import Annotated, Any, Required, TypedDict

from evalpin.errors import EvalpinError
from evalpin.files.shapes import Count, Positive, Seconds, Share, Trail, Words, limits
from evalpin.git.snapshot import Snapshot

CONFIG = "evals/evalpin.toml"
Target = Annotated[str, limits(pattern=r"^[\w./-]+:[\w.]+$")]
Url = Annotated[str, limits(pattern="^https?://")]


class AgentSettings(TypedDict, total=False):
    call: Target
    command: Words
    url: Url
    paths: Words
    version: str
    env: list[str]
    headers: dict[str, str]
    start: Words
    version_url: Url
    context: bool
    timeout: Seconds
    link: list[str]
    setup: Words


class HarnessSettings(TypedDict, total=False):
    """The team's own eval tool, which runs the agent and grades it."""

    command: Required[Words]
    # The file that the command writes: a path, a folder or a glob.
    results: Required[str]
    # Files of the suite that also set up the agent.
    mixed: list[str]
    id_pattern: str
    variant: str
    timeout: Seconds


class CaseSettings(TypedDict, total=False):
    paths: Words | dict[str, Words]
    id: str
    input: str
    turns: str
    expectation: str
    tags: str
    critical: str
    skip: str
    trace_id: str
    description: str
    extra: Words
    require_trace_id: bool | list[str]
    trace_url: Url
    list: str


class RunSettings(TypedDict, total=False):
    trials: Positive
    jobs: Positive
    retries: Count


class CalibrationBars(TypedDict, total=False):
    min_tpr: Share
    min_tnr: Share
    min_labels: Positive


class Price(TypedDict):
    """For a million tokens."""

    input: Annotated[float, limits(ge=0)]
    output: Annotated[float, limits(ge=0)]


class AlertSettings(TypedDict, total=False):
    owner: str
    command: Words
    # The variable that holds the webhook's URL, which is a secret.
    webhook_env: str


class ReleaseSettings(TypedDict, total=False):
    # A glob for the names of release tags.
    tags: str


class JudgeSettings(TypedDict, total=False):
    model: Annotated[str, limits(pattern="^(openai|anthropic)/.")]
    call: Target
    command: Words
    prompt: str
    rubrics: list[str]
    paths: list[str]
    deterministic: bool
    critical: bool
    timeout: Seconds
    base_url: Url
    api_key_env: str
    temperature: Annotated[float, limits(ge=0, le=2)]
    max_tokens: Positive
    settings: dict[str, Any]
    price: Price
    # The lowest passing score in another tool's results, for all scorers or by name.
    threshold: float | dict[str, float]
    calibration: CalibrationBars


class Config(TypedDict, total=False):
    agent: AgentSettings
    harness: HarnessSettings
    cases: CaseSettings
    judges: dict[str, JudgeSettings]
    rubrics: dict[str, str]
    run: RunSettings
    alert: AlertSettings
    release: ReleaseSettings


def load_config(snapshot: Snapshot) -> Config:
    snapshot.paths("evals")
    return snapshot.parsed(CONFIG, parse_config) or {}


def parse_config(text: str, path: str) -> Config:
    from evalpin.files.toml_text import read_toml

    config = read_toml(Config, text, path)
    source = _Source(text, path)
    agent, cases = config.get("agent", {}), config.get("cases", {})
    source.at_most_one(agent, ("call", "command", "url"), ("agent",))
    source.tidy(agent, "paths", ("agent",))
    source.tidy(agent, "link", ("agent",))
    if "harness" in config:
        if kind := next((key for key in ("call", "command", "url") if key in agent), None):
            raise source.error(("agent", kind), f"both [harness] and `{kind}` are set", "keep one of them")
        source.tidy(config["harness"], "results", ("harness",))
        source.tidy(config["harness"], "mixed", ("harness",))
    source.tidy(cases, "paths", ("cases",))
    source.tidy(config, "rubrics", ())
    for name, judge in config.get("judges", {}).items():
        if not re.fullmatch(r"\w[\w. -]*", name):
            raise source.error(
                ("judges", name), f"`{name}` cannot name a folder", "use letters, digits, - and _"
            )
        source.check_judge(judge, ("judges", name))
    return config


def parse_judge_settings(text: str, path: str) -> JudgeSettings:
    from evalpin.files.toml_text import read_toml

    settings = read_toml(JudgeSettings, text, path)
    _Source(text, path).check_judge(settings, ())
    return settings


def setting_error(snapshot: Snapshot, path: str, trail: Trail, cause: str, hint: str) -> EvalpinError:
    """An error at the line of the TOML file `path` that sets `trail`."""
    return _Source(snapshot.text(path) if snapshot.has(path) else "", path).error(trail, cause, hint)


class _Source:
    def __init__(self, text: str, path: str) -> None:
        self.text, self.path = text, path

    def error(self, trail: Trail, cause: str, hint: str) -> EvalpinError:
        from evalpin.files.toml_text import line_of

        return EvalpinError(f"{self.path}:{line_of(self.text, trail)}: {cause}", hint=hint)

    def at_most_one(self, table: Any, keys: tuple[str, ...], trail: Trail) -> None:
        given = [key for key in keys if key in table]
        if len(given) > 1:
            raise self.error(
                (*trail, given[1]), f"both `{given[0]}` and `{given[1]}` are set", "keep one of them"
            )

    def check_judge(self, judge: JudgeSettings, trail: Trail) -> None:
        from evalpin.files.json_text import canonical

        self.at_most_one(judge, ("model", "call", "command"), trail)
        self.tidy(judge, "paths", trail)
        self.tidy(judge, "prompt", trail)
        try:
            canonical(judge)
        except (TypeError, ValueError):
            raise self.error((*trail, "settings"), "settings hold a date, inf or nan", "quote it") from None

    def tidy(self, table: Any, key: str, trail: Trail) -> None:
        """Give the paths under `key` one spelling on every system, and keep them inside the project."""

        def tidied(value: Any) -> Any:
            if isinstance(value, list):
                return [tidied(item) for item in value]
            if isinstance(value, dict):
                return {name: tidied(item) for name, item in value.items()}
            path = posixpath.normpath(value.replace("\\", "/"))
            if re.match(r"/|[A-Za-z]:|\.\.(/|$)|(.*/)?\.git(/|$)", path):
                raise self.error(
                    (*trail, key),
                    f"`{value}` is outside the project",
                    "give a path from the folder that holds evals/",
                )
            return "" if path == "." else path

        if key in table:
            table[key] = tidied(table[key])
