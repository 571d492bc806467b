"""A process that outlives evalpin just long enough to clean up, even after `kill -9`. Run as a script.

It reads lines `+pPID`, `+dFOLDER`, and the same with `-` for what evalpin has dealt with itself.
"""

import os
import sys


def descendants(pid: int) -> list[int]:
    """Also those that left its group, as browsers do, on systems that list a process's children."""
    found = [pid]
    for parent in found:
        try:
            for task in os.listdir(f"/proc/{parent}/task"):
                with open(f"/proc/{parent}/task/{task}/children") as children:
                    found += map(int, children.read().split())
        except OSError:
            continue
    return found[1:]


def kill_tree(pid: int) -> None:
    """End a process that leads its own group, and all that it started."""
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        return
    for group in [pid, *descendants(pid)]:
        try:
            os.killpg(group, 9)
        except (ProcessLookupError, PermissionError):
            continue


def main() -> None:
    left: set[bytes] = set()
    for line in sys.stdin.buffer:
        (left.add if line[:1] == b"+" else left.discard)(line[1:].rstrip(b"\n"))
    for entry in sorted(left, reverse=True):
        if entry[:1] == b"p":
            kill_tree(int(entry[1:]))
        else:
            import shutil

            shutil.rmtree(os.fsdecode(entry[1:]), ignore_errors=True)


if __name__ == "__main__":
    main()
