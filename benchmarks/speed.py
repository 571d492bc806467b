"""Time evalpin as whole processes, and print the tables of docs/speed.md.

It installs evalpin and its peers into environments of their own, and generates all inputs.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PEERS = ("dvc==3.68.0", "pre-commit==4.7.0", "pydantic-evals==2.85.0")
PARTS = ("small", "medium", "large", "wide", "runs", "reading", "commands", "shapes")
SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def install(folder: Path, *requirements: str) -> Path:
    if not folder.exists():
        venv.create(folder, with_pip=True)
    subprocess.run(
        [folder / SCRIPTS / "python", "-m", "pip", "install", "--quiet", *requirements],
        check=True,
        stdout=sys.stderr,
    )
    return folder / SCRIPTS


def measure(work: Path, parts: list[str], rounds: int) -> None:
    from commands import every_command, odd_shapes
    from peers import SUITES, Peers

    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}; medians of {rounds}"
    )
    inputs = work / "inputs"
    if set(parts) - {"commands", "shapes"}:
        peers = Peers(inputs, work / "peers" / SCRIPTS, rounds)
        for part in parts:
            if part in SUITES:
                peers.pins(part)
            elif part in ("runs", "reading"):
                getattr(peers, part)()
        peers.finish()
    if "commands" in parts:
        every_command(inputs, min(rounds, 3))
    if "shapes" in parts:
        odd_shapes(inputs, min(rounds, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir()) / "evalpin-speed",
        help="kept for the next time",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    work = options.work.resolve()
    if Path(sys.prefix) == work / "evalpin":
        measure(work, options.parts or list(PARTS), options.rounds)
        return
    shutil.rmtree(work / "inputs", ignore_errors=True)
    (work / "inputs").mkdir(parents=True)
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "PYTHON", "GITHUB_"))
    }
    (work / "gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
    install(work / "peers", *PEERS)
    scripts = install(work / "evalpin", str(ROOT), "pytest")
    env |= {"PATH": f"{scripts}{os.pathsep}{env['PATH']}", "GIT_CONFIG_GLOBAL": str(work / "gitconfig")}
    sys.exit(subprocess.call([scripts / "python", __file__, *sys.argv[1:]], env=env))


if __name__ == "__main__":
    main()
