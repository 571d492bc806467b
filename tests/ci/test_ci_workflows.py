import shutil
import sys
import zipfile
from io import BytesIO

import pytest
import yaml
from ci_host import SOURCE, TOKEN, Host
from support import CASES, Repo

from evalpin.adopt.ci import next_steps, write_workflows
from evalpin.errors import EvalpinError
from evalpin.git.project import Project

needs_bash = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("bash"), reason="the jobs run in bash"
)
INSTALL = SOURCE / "src/evalpin/adopt/ci_templates/install.py"
GATES = """\
on_pull_request:
  golden:
    trials: 5
    block_if: [any_confirmed_break, any_critical_case_fails]
nightly:
  end_to_end: {cases: all, trials: 5, block_if: any_critical_case_fails}
  full_judged: {compare_to: last_release, artifact: changed_cases.md}
on_release:
  require: [nightly_green, changed_cases_reviewed]
"""


class Team:
    """A project in a subfolder of a repository that has a release, pushed to a bare one."""

    def __init__(self, repo, system):
        self.repo, self.log = repo, repo.root.parent / "calls.log"
        self.project = Repo(repo.root / "apps/refunds")
        self.project.write("evals/gates.yml", GATES)
        self.project.scaffold()
        self.project.replace(CASES, '"id": "c0"', '"id": "c0", "critical": true')
        write_workflows(Project(self.project.root), system)
        self.change("main", "old", "text.upper()")
        repo.git("tag", "v1.0.0")
        self.origin = repo.clone(repo.root.parent / "origin.git", "--bare")

    def change(self, branch, version, answer):
        self.repo.git("checkout", "-B", branch)
        note = f"with open({str(self.log)!r}, 'a') as log:\n        log.write('{version}\\n')"
        self.project.agent(f"def respond(text):\n    {note}\n    return {answer}\n")
        self.project.lock_and_commit(version)

    def push(self):
        self.repo.git("push", self.origin.root, "refs/heads/*:refs/heads/*", "--tags")

    def calls(self):
        made = set(self.log.read_text().split()) if self.log.exists() else set()
        self.log.unlink(missing_ok=True)
        return made


@pytest.fixture
def start(repo, tmp_path):
    hosts = []

    def start(system):
        team = Team(repo, system)
        hosts.append(Host(team.origin, tmp_path))
        return team, hosts[-1]

    yield start
    for host in hosts:
        host.close()
        assert not host.leaked


@needs_bash
@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_a_nightly_a_pull_request_and_a_release(start, system, tmp_path):
    team, host = start(system)

    def job(stage, ref, event, status, **variables):
        name = f"evalpin-apps-refunds-{stage}"
        run = (
            host.github(name, ref, event)
            if system == "github"
            else host.gitlab(name, ref, event, **variables)
        )
        assert run["status"] == status, run["log"]
        return run

    team.change("main", "current", "text.upper()")
    team.push()
    nightly = job("nightly", "main", "schedule", 0)
    assert nightly["files"] == ["changed_cases.md", "junit.xml", "run.zip"]
    team.calls()

    team.change("risky", "risky", "text.upper().replace('Q1', '')")
    team.push()
    blocked = job("pull-request", "risky", "pull_request", 1)
    assert "c1" in blocked["log"] and "junit.xml" in blocked["files"]
    assert team.calls() == {"risky"}, "the nightly is the baseline"

    team.repo.git("checkout", "main")
    with zipfile.ZipFile(BytesIO(nightly["artifact"])) as artifact:
        report = artifact.extract(artifact.namelist()[0], tmp_path / "download")
    release = {"EVALPIN_GITLAB_TOKEN": TOKEN, "CI_COMMIT_TAG": "v1.1.0"}
    assert "approve" in job("release", "main", "push", 1, **release)["log"]
    team.project.evalpin("approve", "report", report)
    team.repo.git("add", "apps/refunds/evals/signoffs")
    team.repo.git("commit", "-m", "Review the changed cases")
    team.repo.git("tag", "v1.1.0")
    team.push()
    team.calls()
    job("release", "v1.1.0", "push", 0, **release)
    assert "current" not in team.calls(), "the nightly stands for these pins"


@needs_bash
@pytest.mark.parametrize("system", ["github", "gitlab", "action"])
def test_a_weakening_fails_the_pull_request_until_it_is_approved(start, system):
    team, host = start(system.replace("action", "github"))
    inputs = {"working-directory": "apps/refunds", "install": "false", "nightly-workflow": ""}

    def job():
        team.change("lax", "lax", "text.upper()")
        team.push()
        given = ("evalpin-apps-refunds-pull-request", "lax", "pull_request")
        return (
            host.gitlab(*given) if system == "gitlab" else host.github(*given, system == "action" and inputs)
        )

    team.project.replace(CASES, ', "critical": true', "")
    team.project.replace(CASES, '"id": "c1"', '"id": "c1", "critical": true')
    run = job()
    assert run["status"] == 1 and "WARN on_pull_request" in run["log"] and "junit.xml" in run["files"]
    team.project.evalpin("approve", "changes", "--base", "main")
    assert job()["status"] == 0


@needs_bash
def test_the_action_and_which_nightlies_count(start):
    team, host = start("github")
    name = "evalpin-apps-refunds-nightly"
    inputs = {"working-directory": "apps/refunds", "install": "false"}
    inputs |= {"nightly-workflow": f"{name}.yml", "nightly-artifact": name}
    assert host.github(name, "main", "schedule")["status"] == 0
    planted = host.github(name, "main", "schedule")
    planted["event"] = "pull_request"
    team.change("risky", "risky", "text")
    team.push()
    run = host.github("evalpin-apps-refunds-pull-request", "risky", "pull_request", inputs)
    assert run["status"] == 1 and "Nightly runs imported: 1." in run["log"], run["log"]
    assert (host.folder / f"output{host.jobs}").read_text().endswith("status=1\n")

    planted |= {"event": "schedule", "artifact": b"cut short"}
    run = host.github("evalpin-apps-refunds-pull-request", "risky", "pull_request", inputs)
    assert run["status"] == 1 and "Nightly runs imported: 0." in run["log"]


@pytest.mark.parametrize(
    "files, source",
    [
        ({}, "evalpin"),
        ({}, "evalpin==0.1"),
        ({"requirements.txt": "\ufeffEvalPin[dask] >= 0.1\r\n"}, ""),
        ({"requirements-dev.txt": "-r more/tools.txt\n", "more/tools.txt": "evalpin  # evals\n"}, ""),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["evalpin"]\n'}, ""),
        ({}, ""),
    ],
)
def test_evalpin_is_never_installed_by_its_bare_name(repo, files, source):
    for path, text in files.items():
        repo.write(path, text)
    # Without site-packages there is neither an evalpin nor a pip that could fetch one.
    done = repo.call(
        sys.executable, "-I", "-S", INSTALL, status=1, env={"EVALPIN_SOURCE": source, "PIP_NO_INDEX": "1"}
    )
    assert done.stderr.startswith("error: ") and "hint: set the CI variable EVALPIN_SOURCE" in done.stderr


def test_nothing_is_overwritten_and_the_agents_pin_stays(project):
    from evalpin.pins.agent import AgentCode

    project.write("evals/evalpin.toml", '[agent]\ncall = "agent:respond"\n')
    pin = AgentCode(project.suite()).code
    project.write(".gitlab-ci.yml", "stages: [test]\n")
    project.write(".github/workflows/evalpin-nightly.yml", "mine\n")
    opened = Project(project.root)
    assert [len(write_workflows(opened, system)) for system in ("github", "gitlab", "github")] == [4, 3, 0]
    assert (
        project.read(".gitlab-ci.yml") + project.read(".github/workflows/evalpin-nightly.yml")
        == "stages: [test]\nmine\n"
    )
    assert any("- local: .gitlab/evalpin.yml" in step for step in next_steps(opened, "gitlab"))
    assert AgentCode(project.suite()).code == pin


def written(repo, folder):
    (repo.root / folder).mkdir(parents=True, exist_ok=True)
    return [path for path in write_workflows(Project(repo.root / folder), "github") if path.suffix == ".yml"]


def test_each_project_of_a_monorepo_gets_its_own(repo):
    for folder in ("a/b", "a-b", "A B", "012"):
        jobs = [
            job for path in written(repo, folder) for job in yaml.safe_load(path.read_text())["jobs"].values()
        ]
        assert [job["defaults"]["run"]["working-directory"] for job in jobs] == [folder] * 3
    with pytest.raises(EvalpinError, match="plain text"):
        written(repo, "${{ github.token }}")


@pytest.mark.external
def test_actionlint(repo):
    paths = written(repo, ".") + written(repo, "apps/my agent")
    shutil.copy(SOURCE / "action.yml", repo.root)
    steps = [
        {"uses": "./", "id": "it", "with": {"stage": "nightly"}},
        {"run": "echo ${{ steps.it.outputs.status }}"},
    ]
    action = yaml.safe_load((SOURCE / "action.yml").read_text())
    # actionlint does not read a composite action's steps, so they also go into a workflow with the same inputs.
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    for name, trigger, own in (
        ("user", "push", steps),
        ("steps", {"workflow_call": {"inputs": inputs}}, action["runs"]["steps"]),
    ):
        workflow = {"on": trigger, "jobs": {"gate": {"runs-on": "ubuntu-latest", "steps": own}}}
        paths.append(repo.write(f".github/workflows/{name}.yml", yaml.safe_dump(workflow).encode()))
    assert repo.call("actionlint", *paths).stdout == ""
