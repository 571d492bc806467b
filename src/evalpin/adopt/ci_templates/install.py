"""Install evalpin and the project's dependencies for a CI job. Run it in the folder that holds evals/.

evalpin is not on a package index, where its bare name could be anyone's package. It comes from the variable
EVALPIN_SOURCE, or from a URL or a path in the project's own requirements.
"""

import os
import re
import subprocess
import sys
import tomllib
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path

FILES = ("requirements.txt", "requirements-dev.txt")
GROUPS = ("dev", "evals")
HINT = (
    "set the CI variable EVALPIN_SOURCE to a URL such as git+https://HOST/OWNER/evalpin@COMMIT or to the path of "
    "a wheel, or put `evalpin @ URL` in requirements.txt"
)


def failure(message: str) -> SystemExit:
    return SystemExit(f"error: {message}\nhint: {HINT}")


def declared() -> list[str]:
    """What pyproject.toml depends on. Building the project would leave files that change the agent's pin."""
    path = Path("pyproject.toml")
    data = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    project = data.get("project", {})
    found = list(project.get("dependencies", []))
    for groups in (project.get("optional-dependencies", {}), data.get("dependency-groups", {})):
        found += [entry for name in GROUPS for entry in groups.get(name, []) if isinstance(entry, str)]
    return found


def lines_of(path: Path, seen: set[Path]) -> list[str]:
    """A requirements file's lines, with those of the files that it includes."""
    if not path.is_file() or path.resolve() in seen:
        return []
    seen.add(path.resolve())
    lines = []
    for line in path.read_text("utf-8-sig").replace("\\\n", "").splitlines():
        included = re.match(r"""\s*(?:-r|--requirement)[\s=]*["']?([^"'#]+)""", line)
        lines += lines_of(path.parent / included[1].strip(), seen) if included else [line]
    return lines


def is_bare(requirement: str) -> bool:
    return bool(re.match(r"(?i)\s*evalpin\s*(\[[^]]*\]\s*)?($|[<>=!~;(#]|--)", requirement))


def stated_source() -> list[str]:
    source = os.environ.get("EVALPIN_SOURCE", "").strip()
    if re.match(r"(evalpin(\[[^]]*\])?\s*@\s*)?[a-z+]+://", source):
        return [source]
    if source and not Path(source).exists():
        raise failure("EVALPIN_SOURCE is neither a URL nor a path that exists")
    # pip takes a folder's name for a package's unless it has a slash.
    return [str(Path(source).resolve())] if source else []


def main() -> None:
    source, files = stated_source(), [name for name in FILES if Path(name).is_file()]
    requirements = declared()
    listed = [line for name in files for line in lines_of(Path(name), set())]
    if not source and any(map(is_bare, requirements + listed)):
        raise failure("the requirements name evalpin without saying where it comes from")
    arguments = [*source, *requirements, *(word for name in files for word in ("-r", name))]
    if arguments and (status := subprocess.call([sys.executable, "-m", "pip", "install", *arguments])):
        raise SystemExit(status)
    invalidate_caches()
    if not find_spec("evalpin"):
        raise failure("nothing says where evalpin comes from")


if __name__ == "__main__":
    main()
