"""Adopting the suite that a project has, or giving it a first one."""

from pathlib import Path
from typing import Literal, NamedTuple

from evalpin.adopt.ci import write_workflows
from evalpin.adopt.recognise import Proposal, recognise
from evalpin.calibration.marks import adopt_judges
from evalpin.calibration.standing import evidence_path
from evalpin.files.write import write_whole
from evalpin.gates.fit import misfits
from evalpin.gates.stages import GATES, parse_gates
from evalpin.git.project import Project
from evalpin.git.worktree import WorkTree
from evalpin.pins.lock import LOCK, Lock
from evalpin.pins.locking import lock_suite
from evalpin.pins.suite import UNTRACED, Suite, untraced_line
from evalpin.suite.layout import CASES
from evalpin.suite.settings import CONFIG

_STARTER = Path(__file__).with_name("starter")


class Adoption(NamedTuple):
    suite: Suite
    lock: Lock
    written: list[str]
    proposal: Proposal | None
    uncalibrated: list[str]
    untraced: int


def adopt(project: Project, ci: Literal["github", "gitlab"] | None) -> Adoption:
    """No file is overwritten, and once a lock is committed nothing more is excused."""
    written: list[str] = []

    def create(path: str, text: str) -> None:
        if not project.inside(path).exists():
            write_whole(project.inside(path), text)
            written.append(path)

    def starter(path: str) -> None:
        create(path, (_STARTER / path.rpartition("/")[2]).read_text("utf-8"))

    def current() -> Suite:
        return Suite(WorkTree(project))

    proposal, uncalibrated, untraced = None, [], []
    if not _was_locked(project):
        if not (project.root / CONFIG).exists() and not current().layout.case_files:
            proposal = recognise(project.root)
        if proposal:
            create(CONFIG, proposal.settings)
        starter(CONFIG)
        if not current().layout.case_files:
            starter(f"{CASES}/golden/first.yaml")
        suite = current()
        uncalibrated = adopt_judges(suite)
        written += map(evidence_path, uncalibrated)
        if untraced := [untraced_line(identifier) for identifier, _, _ in suite.untraced()]:
            kept = suite.snapshot.text(UNTRACED).split("\n") if suite.snapshot.has(UNTRACED) else []
            write_whole(
                project.inside(UNTRACED), "".join(f"{line}\n" for line in sorted({*kept, *untraced} - {""}))
            )
            written.append(UNTRACED)
    if ci:
        create(GATES, _first_gates(current()))
        written += map(project.show, write_workflows(project, ci))
    suite = current()
    lock, changed = lock_suite(suite)
    return Adoption(suite, lock, written + [LOCK] * changed, proposal, uncalibrated, len(untraced))


def _first_gates(suite: Suite) -> str:
    """Where no case has a check, the judges must tell a break."""
    text = (_STARTER / "gates.yml").read_text("utf-8")
    return text.replace("# judges: all", "judges: all") if misfits(suite, parse_gates(text)) else text


def _was_locked(project: Project) -> bool:
    return project.repository.read(f"HEAD:{project.prefix}{LOCK}") is not None
