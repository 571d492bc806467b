"""Workflows that run the three gates on GitHub Actions or GitLab CI."""

import re
import sys
from pathlib import Path
from textwrap import indent
from typing import Literal, NamedTuple

from evalpin.errors import EvalpinError
from evalpin.files.text import decode
from evalpin.files.write import write_whole
from evalpin.git.project import Project
from evalpin.pins.digests import digest

System = Literal["github", "gitlab"]
_TEMPLATES = Path(__file__).with_name("ci_templates")
_SCRIPTS = ("install.py", "nightlies.py")
_GITLAB_ROOT = ".gitlab-ci.yml"
_JUNIT = "--junit evals/reports/junit.xml"


class _Stage(NamedTuple):
    triggers: str
    gate: str
    minutes: int


_STAGES = {
    "pull-request": _Stage(
        "pull_request:",
        'base=$(git merge-base HEAD "refs/remotes/origin/$GITHUB_BASE_REF")\n'
        f'evalpin gate on_pull_request --base "$base" {_JUNIT} || gate=$?\n'
        'evalpin verify --base "$base" || verify=$? # fails while a weakening is not approved\n'
        'exit "${gate:-${verify:-0}}"',
        30,
    ),
    "nightly": _Stage(
        'schedule:\n  - cron: "17 3 * * *"\nworkflow_dispatch:', f"evalpin gate nightly {_JUNIT}", 180
    ),
    "release": _Stage(
        'push:\n  tags: ["v[0-9]*", "[0-9]*.[0-9]*", "release-*", "release_*", "release/**"]\nworkflow_dispatch:',
        f"evalpin gate on_release {_JUNIT}",
        180,
    ),
}


def _name(project: Project) -> str:
    """Tells the files and jobs of a monorepo's projects apart."""
    folder = project.prefix.rstrip("/")
    if unsafe := re.search(r"[^\w ./+@,()&=-]|^[ -]", folder):
        raise EvalpinError(
            f"the folder `{folder}` has `{unsafe[0]}` in its name, which a workflow cannot take as plain text",
            hint="rename the folder, or write the workflows by hand",
        )
    slug = re.sub(r"[^a-z0-9_]+", "-", folder.lower()).strip("-")[:40]
    plain = slug.replace("-", "/") == folder
    return "-".join(filter(None, ["evalpin", slug, "" if plain else digest(folder)[:6]]))


def _filled(template: str, project: Project, **values: object) -> str:
    values |= {
        "folder": project.prefix.rstrip("/") or ".",
        "prefix": project.prefix,
        "python": "{}.{}".format(*sys.version_info),
    }
    return re.sub(
        r"%\{(\w+)\}", lambda found: str(values[found[1]]), (_TEMPLATES / template).read_text("utf-8")
    )


def _files(project: Project, system: System) -> dict[str, str]:
    """By their paths from the top of the repository."""
    if system not in ("github", "gitlab"):
        raise EvalpinError(f"`{system}` is no CI system that evalpin knows", hint="choose github or gitlab")
    name = _name(project)
    files = {f".{system}/evalpin/{script}": (_TEMPLATES / script).read_text("utf-8") for script in _SCRIPTS}
    if system == "gitlab":
        jobs = f".gitlab/{name}.yml"
        return {
            jobs: _filled("gitlab.yml", project, name=name),
            _GITLAB_ROOT: f"include:\n  - local: {jobs}\n",
        } | files
    workflows = {
        f".github/workflows/{name}-{key}.yml": _filled(
            "github.yml",
            project,
            title=key.replace("-", " ") + name.removeprefix("evalpin").replace("-", " ", 1),
            name=f"{name}-{key}",
            nightly=f"{name}-nightly",
            triggers=indent(stage.triggers, "  "),
            gate=indent(stage.gate, " " * 10),
            minutes=stage.minutes,
            cancel=str(key == "pull-request").lower(),
        )
        for key, stage in _STAGES.items()
    }
    return workflows | files


def write_workflows(project: Project, system: System) -> list[Path]:
    """The files that were written. One that exists is left as it is."""
    top = project.repository.top.resolve()
    files = {top / path: text for path, text in _files(project, system).items()}
    missing = [path for path in files if not path.exists() and not path.is_symlink()]
    for path in missing:
        if not path.resolve().is_relative_to(top):
            raise EvalpinError(f"{path} leads out of the repository", hint="replace the link with a folder")
    for path in missing:
        write_whole(path, files[path])
    return missing


def next_steps(project: Project, system: System) -> list[str]:
    """What only the team can do before the workflows run."""
    steps = [
        "set the CI variable EVALPIN_SOURCE to evalpin's git URL or wheel, unless your requirements give it"
    ]
    if system == "github":
        return [
            *steps,
            "add the agent's and judges' keys as secrets, and name them in each workflow's Gate step",
        ]
    jobs, root = f".gitlab/{_name(project)}.yml", project.repository.top / _GITLAB_ROOT
    if root.is_file() and jobs not in decode(root.read_bytes(), _GITLAB_ROOT):
        steps.append(
            f"add `- local: {jobs}` under `include:` in {_GITLAB_ROOT}; the jobs use the stage `test`"
        )
    return [
        *steps,
        "add a nightly pipeline schedule for the default branch",
        "set EVALPIN_GITLAB_TOKEN (scope read_api), so that every job can reuse the nightlies",
    ]
