"""What a pin covers where files are linked, shared, ignored or not checked out."""

import os
import re
import sys

import pytest
from support import CASES

from evalpin.errors import EvalpinError
from evalpin.git.stored import at_revision
from evalpin.git.worktree import WorkTree
from evalpin.pins.agent import AgentCode
from evalpin.pins.suite import Suite

GRADE = "def grade(item):\n    return True\n"
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")


def link(repo, path, target):
    (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
    (repo.root / path).symlink_to(target)


def pins(suite):
    return suite.pins | {"agent": AgentCode(suite).code}


def moved_by_editing(repo, path):
    before = pins(repo.suite())
    repo.commit()
    assert pins(Suite(at_revision(repo.suite().project, "HEAD"))) == before
    repo.write(path, repo.read(path) + "# more\n")
    return {part for part, pin in pins(repo.suite()).items() if pin != before[part]} - {"suite"}


@needs_links
def test_a_judges_linked_code_is_pinned(project):
    project.write("lib/grading.py", GRADE)
    project.write("evals/judges/j/judge.toml", 'call = "grade:grade"\ndeterministic = true\n')
    link(project, "evals/judges/j/grade.py", "../../../lib/current.py")
    link(project, "lib/current.py", "grading.py")
    assert moved_by_editing(project, "lib/grading.py") == {"judges"}


@needs_links
def test_an_agents_linked_folder_is_pinned(project):
    project.write("prompts/v2/system.md", "Be kind.\n")
    link(project, "bot/prompts", "../prompts/v2")
    link(project, "prompts/v2/loop", "../../bot")
    project.replace("evals/evalpin.toml", '["agent.py"]', '["agent.py", "bot/"]')
    assert moved_by_editing(project, "prompts/v2/system.md") == {"agent"}


@needs_links
@pytest.mark.parametrize(
    "path",
    ["evals/cases/more", "evals/cases/v1.2", "evals/fixtures/a.txt", "evals/judges/k", "evals/rubrics"],
)
def test_a_link_that_would_hide_part_of_the_suite_is_refused(project, path):
    link(project, path, "elsewhere")
    with pytest.raises(EvalpinError, match=f"{path}: links and submodules"):
        _ = project.suite().pins


@needs_links
def test_a_judges_link_out_of_the_project_is_refused(project):
    project.judge("j", GRADE)
    link(project, "evals/judges/j/helper.py", "../../../../helper.py")
    with pytest.raises(EvalpinError, match=r"helper\.py: the link leads to no file"):
        _ = project.suite().pins


@pytest.mark.parametrize(
    ("paths", "edited", "moved"),
    [
        ('["bot/"]', "bot/policy.md", {"agent", "rubrics"}),
        ('["bot/"]', "bot/shared.py", {"agent", "judges"}),
        ('["bot/"]', "bot/judge.md", {"judges"}),
        ('["."]', "evals/rubrics/tone.md", {"rubrics"}),
        ('["bot/", "evals/rubrics/tone.md"]', "evals/rubrics/tone.md", {"agent", "rubrics"}),
        ('["bot/", "evals/rubrics/"]', "evals/rubrics/tone.md", {"agent", "rubrics"}),
    ],
)
def test_a_file_that_the_agent_shares_with_a_grader(project, paths, edited, moved):
    for path in ("bot/policy.md", "bot/shared.py", "bot/judge.md", "evals/rubrics/tone.md"):
        project.write(path, "# text\n")
    project.write(
        "evals/evalpin.toml",
        f'[agent]\npaths = {paths}\n[rubrics]\npolicy = "bot/policy.md"\n'
        '[judges.j]\nprompt = "bot/judge.md"\npaths = ["bot/shared.py"]\n',
    )
    assert moved_by_editing(project, edited) == moved


@pytest.mark.parametrize("path", ["evals/cases/big.jsonl", "evals/rubrics/big.md", "evals/evalpin.toml"])
def test_a_file_past_the_limit_is_refused_unread(project, monkeypatch, path):
    os.truncate(project.write(path, ""), 65 << 20)
    content = WorkTree._content
    monkeypatch.setattr(
        WorkTree,
        "_content",
        lambda tree, name: pytest.fail("it was read") if name == path else content(tree, name),
    )
    with pytest.raises(EvalpinError, match=f"{path}: the file has 65 MiB"):
        _ = project.suite().pins


def test_a_sparse_checkout_does_not_lock_cases_away(project):
    project.write("evals/cases/more/a.yaml", "- {id: z, input: a}\n")
    project.lock_and_commit()
    project.git("sparse-checkout", "set", "evals/cases/more")
    assert f"{CASES}: this sparse checkout" in project.evalpin("lock", status=2).stderr
    project.git("sparse-checkout", "add", "evals")
    project.evalpin("verify")


def test_ignored_cases_are_named_when_there_are_no_others(repo):
    repo.write(".gitignore", "evals/cases/\n")
    repo.rows(CASES, [{"input": "a"}])
    assert f"`evals/cases/` makes git ignore {CASES}" in repo.evalpin("lock", status=2).stderr


@pytest.mark.parametrize("folder", ["", "teams/[a] b/"])
@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("*.yaml", "evals/cases/core/new.yaml"),
        ("**/*.yaml", "evals/cases/core/new.yaml"),
        ("data/", "evals/cases/data/new.yaml"),
        ("data", "evals/cases/data/new.yaml"),
        ("*.db", "evals/cases/core/fixtures/shop.db"),
        ("*.log", "evals/fixtures/outage.log"),
        ("*.md", "evals/rubrics/kind.md"),
        ("*.md", "evals/judges/tone/prompt.md"),
    ],
)
def test_a_general_ignore_rule_hides_no_part_of_the_suite(repo, folder, pattern, path):
    repo.rows(folder + CASES, [{"input": "a"}])
    before = repo.suite(folder).pins
    repo.write(".gitignore", f"# Data\n{pattern}\n")
    repo.write(folder + path, "- {id: new, input: b}\n")
    with pytest.raises(EvalpinError) as refusal:
        _ = repo.suite(folder).pins
    assert refusal.value.message.startswith(f".gitignore:2: `{pattern}` makes git ignore {path},")

    keep, leave_out = re.findall("`(.*?)`", refusal.value.hint)
    repo.write(folder + "evals/.gitignore", keep)
    assert path in repo.suite(folder).layout.paths
    repo.write(folder + "evals/.gitignore", leave_out)
    assert repo.suite(folder).pins == before


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("*.local.yaml", "evals/cases/core/mine.local.yaml"),
        ("scratch.yaml", "evals/cases/core/scratch.yaml"),
        ("/evals/cases/drafts/", "evals/cases/drafts/new.yaml"),
        ("*.bak", "evals/cases/core/new.yaml.bak"),
        ("*.env", "evals/fixtures/.env"),
        ("*.pyc", "evals/fixtures/__pycache__/a.pyc"),
        ("*.log", "evals/judges/tone/debug.log"),
    ],
)
def test_what_is_ignored_on_purpose_is_left_out(project, pattern, path):
    project.write(".gitignore", pattern)
    project.write(path, "- {id: new, input: b}\n")
    project.evalpin("verify")


def map_cases(repo, folder, setting):
    repo.write(folder + "evals/evalpin.toml", f'[cases]\npaths = ["{setting}"]\n')
    repo.write(folder + "data/[qa]/old.yaml", "- {id: old, input: a}\n")
    repo.commit()


@pytest.mark.parametrize("folder", ["", "teams/a/"])
@pytest.mark.parametrize(
    ("setting", "rules", "pattern", "path"),
    [
        ("data/[qa]", ".gitignore", "*.yaml", "data/[qa]/new.yaml"),
        ("data/[qa]/", ".gitignore", "data/", "data/[qa]/new.yaml"),
        ("data/[qa]/*.yaml", ".gitignore", "data/*", "data/[qa]/new.yaml"),
        ("data/[qa]", "data/[qa]/.gitignore", "*", "data/[qa]/more/new.yaml"),
        ("data/[qa]", ".gitignore", "*.db", "data/[qa]/fixtures/shop.db"),
        ("**/*.yaml", ".gitignore", "*.yaml", "data/[qa]/new.yaml"),
    ],
)
def test_a_general_ignore_rule_hides_no_mapped_case(repo, folder, setting, rules, pattern, path):
    map_cases(repo, folder, setting)
    repo.write(folder + rules, pattern)
    repo.write(folder + path, "- {id: new, input: b}\n")
    with pytest.raises(EvalpinError, match=re.escape(f"`{pattern}` makes git ignore {path},")):
        _ = repo.suite(folder).pins
    repo.git("--literal-pathspecs", "add", "-f", folder + path)
    assert path in repo.suite(folder).layout.paths


@pytest.mark.parametrize("folder", ["", "teams/a/"])
@pytest.mark.parametrize(
    ("setting", "rules", "pattern", "path"),
    [
        ("data", ".gitignore", "results/", "data/results/out.json"),
        ("data", ".gitignore", "data/results/*", "data/results/out.json"),
        ("data", "data/results/.gitignore", "*", "data/results/out.json"),
        ("data", ".gitignore", "*.local.yaml", "data/mine.local.yaml"),
        ("data", ".gitignore", "*.log", "data/agent.log"),
        ("data/**/*.yaml", ".gitignore", "*.json", "data/out.json"),
        ("**/*.yaml", ".gitignore", "node_modules/", "node_modules/a/b.yaml"),
    ],
)
def test_what_is_ignored_beside_mapped_cases_is_left_out(repo, folder, setting, rules, pattern, path):
    map_cases(repo, folder, setting)
    before = repo.suite(folder).pins
    repo.write(folder + rules, pattern)
    repo.write(folder + path, "[]")
    assert repo.suite(folder).pins == before


def test_an_ignored_file_stops_a_run_and_no_commit(project):
    project.evalpin("hooks", "install")
    project.write(".gitignore", "*.yaml\n")
    project.rows(CASES, [{"id": "c0", "input": "a", "checks": [{"equals": "A"}]}])
    project.evalpin("lock")
    project.write("evals/cases/core/new.yaml", "- {id: new, input: b}\n")
    assert "makes git ignore" in project.evalpin("run", status=2).stderr
    project.commit()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_that_is_not_utf8(project):
    project.write("evals/cases/b\udcffd.yaml", "- {id: z, input: a}\n")
    assert "name is not UTF-8" in project.evalpin("lock", status=2).stderr


def test_an_anchor_on_a_merge_key(project):
    project.write("evals/cases/a.yaml", "- {&m <<: {id: z}, input: *m}\n")
    assert project.suite().cases["z"].given == {"input": "<<"}


@pytest.mark.parametrize("text", ["[project\n", "project = 3\n"])
def test_a_faulty_pyproject_costs_only_the_label(project, text):
    project.write("pyproject.toml", text)
    assert AgentCode(project.suite()).label("0123456789") == "0123456"


def test_python_m_imports_nothing_from_the_project(project):
    for name in ("hashlib", "yaml", "sqlite3"):
        project.write(f"{name}.py", "raise SystemExit(9)\n")
    project.write("evals/cases/a.yaml", "- {id: z, input: a}\n")
    assert "5 cases" in project.call(sys.executable, "-m", "evalpin", "lock").stdout


def test_diff_takes_a_dot_for_the_work_tree(project):
    project.write("evals/cases/a.yaml", "- {id: z, input: a}\n")
    assert project.json("diff", ".", "HEAD")["cases"]["removed"] == ["z"]
