"""Set up .venv, then run the demo or the tests. Needs only Python 3.11+ and git.

python scripts/dev.py demo [DIR]
python scripts/dev.py test [PYTEST ARGUMENTS]
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
JOBS = {"demo": (".", ["evalpin", "demo"]), "test": (".[dev]", ["pytest", "-n", "auto"])}


def install(requirement: str) -> None:
    stamp = VENV / hashlib.sha256(requirement.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if not stamp.exists():
        print(f"Installing evalpin into {VENV}", file=sys.stderr)
        if not PYTHON.exists():
            venv.create(VENV, with_pip=True)
        if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", requirement], cwd=ROOT):
            sys.exit("pip could not install evalpin")
        stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("evalpin needs Python 3.11 or newer")
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    requirement, module = JOBS[sys.argv[1]]
    install(requirement)
    sys.exit(
        subprocess.call([PYTHON, "-m", *module, *sys.argv[2:]], cwd=ROOT if sys.argv[1] == "test" else None)
    )
