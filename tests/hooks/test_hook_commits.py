import shutil
import sys

import pytest
from hook_stories import (
    STALE,
    add_remote,
    edit_case,
    force_commit,
    hooked,
    stopped,
    template,
    unrelated_commit,
)
from support import CASES, Repo

__all__ = ["hooked", "template"]


def test_stale_lock_stops_the_commit_until_it_is_locked_and_added(hooked):
    edit_case(hooked)
    hooked.git("add", CASES)
    assert stopped(hooked, "commit", "-m", "Edit") == (
        f"error: {STALE}\nhint: run `evalpin lock`, then `git add evals`\n"
    )
    hooked.evalpin("lock")
    assert STALE in stopped(hooked, "commit", "-m", "Edit")
    hooked.git("add", "evals")
    hooked.git("commit", "-m", "Edit")


@pytest.mark.parametrize("words", [["-a"], [CASES], ["--include", CASES], ["-a", "--amend"]])
def test_temporary_index_is_the_one_checked(hooked, words):
    edit_case(hooked)
    assert STALE in stopped(hooked, "commit", "-m", "Edit", *words)
    hooked.evalpin("lock")
    hooked.git("commit", "-m", "Edit", *words, *(["evals"] if CASES in words else []))


def test_commit_of_one_path_leaves_out_a_staged_lock(hooked):
    edit_case(hooked)
    hooked.evalpin("lock")
    hooked.git("add", "evals")
    assert "so name evals too" in stopped(hooked, "commit", "-m", "Edit", CASES)


def test_commit_of_another_path_ignores_a_stale_index(hooked):
    edit_case(hooked)
    hooked.git("add", CASES)
    hooked.write("agent.py", "# new\n")
    hooked.git("commit", "-m", "Agent", "agent.py")


def test_edit_that_is_only_staged_is_stopped(hooked):
    original = hooked.read(CASES)
    edit_case(hooked)
    hooked.git("add", CASES)
    hooked.write(CASES, original)
    assert STALE in stopped(hooked, "commit", "-m", "Edit")


def test_unstaged_untracked_and_intended_files_are_not_checked_or_touched(hooked):
    edit_case(hooked)
    hooked.evalpin("lock")
    hooked.git("add", "evals")
    edit_case(hooked, 1)
    hooked.write("evals/cases/core/untracked.yaml", "{")
    hooked.write("evals/cases/core/fixtures/intended.txt", "later")
    hooked.git("add", "-N", "evals/cases/core/fixtures")
    hooked.git("commit", "-m", "Edit")
    assert "new q1" in hooked.read(CASES)
    assert "new q1" not in hooked.git("show", f"HEAD:{CASES}")
    assert hooked.git("stash", "list") == ""


def test_reformatting_needs_no_new_lock(hooked):
    hooked.replace(CASES, '": ', '":   ')
    hooked.git("commit", "-am", "Spaces")


@pytest.mark.parametrize(
    "path", ["notes.txt", "evals/README.md", "evals/runs/a.json", "lib/evals/cases/a.txt"]
)
def test_unrelated_commit_on_a_stale_head_goes_through(hooked, path):
    edit_case(hooked)
    force_commit(hooked)
    unrelated_commit(hooked, path)


@pytest.mark.parametrize("settings", ["[agent", '[cases]\npaths = ["gone.jsonl"]\n'])
def test_unrelated_commit_on_a_broken_head_goes_through(hooked, settings):
    hooked.write("evals/evalpin.toml", settings)
    assert "evals/evalpin.toml:" in stopped(hooked, "commit", "-am", "Break")
    force_commit(hooked)
    unrelated_commit(hooked)


def test_deleting_a_case_file_is_stopped(hooked):
    hooked.rows("evals/cases/core/more.jsonl", [{"id": "m", "input": "m", "checks": [{"equals": "M"}]}])
    hooked.lock_and_commit()
    hooked.git("rm", "evals/cases/core/more.jsonl")
    assert "removed `m`" in stopped(hooked, "commit", "-m", "Delete")


@pytest.mark.parametrize("paths", [["evals/pins.lock"], ["evals/pins.lock", "evals/evalpin.toml"]])
def test_deleting_the_lock_is_stopped(hooked, paths):
    hooked.git("rm", *paths)
    assert "there is no evals/pins.lock" in stopped(hooked, "commit", "-m", "Delete")


def test_a_whole_project_can_be_moved_and_removed(hooked):
    (hooked.root / "service").mkdir()
    hooked.git("mv", "evals", "service")
    hooked.git("commit", "-m", "Move")
    hooked.git("rm", "-r", "service")
    hooked.git("commit", "-m", "Remove")


@pytest.mark.parametrize("settings", [True, False])
def test_first_commit(repo, template, settings):
    shutil.copytree(template.root / "evals", repo.root / "evals")
    repo.evalpin("hooks", "install")
    repo.git("add", "evals/cases", *["evals/evalpin.toml"] * settings)
    assert "there is no evals/pins.lock" in stopped(repo, "commit", "-m", "Start")
    repo.commit("Start")


def test_mapped_paths_count_as_pinned(hooked):
    case = '{"id": "m", "input": "m", "checks": [{"equals": "M"}]}\n'
    hooked.write("data/sets/a.jsonl", case)
    hooked.write("docs/style.md", "Be kind.\n")
    hooked.write("grading/rules.py", "LIMIT = 1\n")
    hooked.judge("short", "def grade(item): return True\n", settings='paths = ["grading/"]\n')
    hooked.write(
        "evals/evalpin.toml", '[cases]\npaths = ["data/**/*.jsonl"]\n[rubrics]\nstyle = "docs/style.md"\n'
    )
    hooked.lock_and_commit()
    hooked.git("rm", "docs/style.md")
    assert "`docs/style.md` matches no file" in stopped(hooked, "commit", "-m", "Delete")
    for path, text, cause in [
        ("docs/style.md", "Be brief.\n", "rubrics changed"),
        ("grading/rules.py", "LIMIT = 2\n", "judges changed"),
        ("data/sets/b.jsonl", case.replace('"m"', '"n"'), "added `n`"),
    ]:
        hooked.git("reset", "--hard")
        hooked.write(path, text)
        hooked.git("add", path)
        assert cause in stopped(hooked, "commit", "-m", "Edit")
    force_commit(hooked)
    unrelated_commit(hooked, "data/sets/README.md")


def test_hint_names_a_mapped_file_that_was_locked_but_not_staged(hooked):
    hooked.write("docs/our style.md", "Be kind.\n")
    hooked.write("evals/evalpin.toml", '[rubrics]\nstyle = "docs/our style.md"\n')
    hooked.lock_and_commit()
    hooked.write("docs/our style.md", "Be brief.\n")
    hooked.evalpin("lock")
    hooked.git("add", "evals")
    assert "`git add evals 'docs/our style.md'`" in stopped(hooked, "commit", "-m", "Edit")


def test_clean_merge_that_leaves_a_stale_lock_is_stopped(hooked):
    hooked.git("switch", "-c", "side")
    edit_case(hooked)
    force_commit(hooked)
    hooked.git("switch", "main")
    unrelated_commit(hooked)
    assert STALE in stopped(hooked, "merge", "side")
    assert STALE in stopped(hooked, "commit", "--no-edit")
    hooked.lock_and_commit("Merge")
    assert len(hooked.git("log", "-1", "--format=%P").split()) == 2


def test_conflict_markers_in_the_lock_are_stopped(hooked):
    hooked.git("switch", "-c", "side")
    edit_case(hooked, 3)
    hooked.lock_and_commit()
    hooked.git("switch", "main")
    edit_case(hooked)
    hooked.lock_and_commit()
    hooked.git("merge", "side", status=1)
    assert "merge conflict markers" in stopped(hooked, "commit", "-a", "--no-edit")
    hooked.lock_and_commit("Merge")


def test_linked_worktree_is_checked_on_its_own(hooked, tmp_path):
    hooked.git("worktree", "add", "../linked")
    linked = Repo(tmp_path / "linked")
    assert linked.json("hooks", "status")["active"]
    edit_case(linked)
    assert STALE in stopped(linked, "commit", "-am", "Edit")
    linked.git("add", CASES)
    assert STALE in stopped(linked, "commit", "-m", "Edit")
    unrelated_commit(hooked)
    linked.lock_and_commit()


@pytest.mark.parametrize(
    "setting", [["update-index", "--split-index"], ["update-index", "--index-version", "4"]], ids=" ".join
)
def test_index_formats(hooked, setting):
    hooked.write("/".join(["long" * 10] * 4) + "/file", "")
    hooked.commit()
    hooked.git(*setting)
    edit_case(hooked)
    assert STALE in stopped(hooked, "commit", "-am", "Edit")
    hooked.git("add", CASES)
    assert STALE in stopped(hooked, "commit", "-m", "Edit")
    hooked.lock_and_commit()


@pytest.mark.parametrize("option", ["--object-format=sha256", "--ref-format=reftable"])
def test_repository_formats(template, tmp_path, option):
    shutil.copytree(template.root / "evals", tmp_path / "evals")
    repo = Repo(tmp_path)
    if repo.call("git", "init", option, status=None).returncode:
        pytest.skip(f"this git has no {option}")
    repo.evalpin("hooks", "install")
    repo.commit()
    edit_case(repo)
    assert STALE in stopped(repo, "commit", "-am", "Edit")
    repo.lock_and_commit()


def test_autocrlf(hooked, tmp_path):
    hooked.write("evals/rubrics/style.md", "Be kind.\nBe brief.\n")
    hooked.write("evals/cases/core/fixtures/a.txt", "one\ntwo\n")
    hooked.evalpin("lock")
    hooked.git("add", "--all")
    hooked.git("commit", "-m", "More files")
    clone = hooked.clone(tmp_path / "clone", "-c", "core.autocrlf=true")
    assert b"\r\n" in (clone.root / "evals/cases/core/fixtures/a.txt").read_bytes()
    clone.evalpin("hooks", "install")
    clone.write("evals/rubrics/style.md", b"Be kind.\r\nBe exact.\r\n")
    assert "rubrics changed" in stopped(clone, "commit", "-am", "Edit")
    clone.lock_and_commit()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_lfs_files_have_one_pin_in_index_and_work_tree(hooked):
    hooked.evalpin("hooks", "uninstall")
    hooked.git("lfs", "install", "--local")
    hooked.evalpin("hooks", "install")
    fixture = "evals/cases/core/fixtures/table.dat"
    hooked.write(fixture, b"a,b\r\n1,2\r\n")
    plain = hooked.json("lock")["pins"]
    hooked.git("lfs", "track", "*.jsonl", "*.dat")
    hooked.git("add", "--renormalize", ".")
    hooked.commit()
    for path in (CASES, fixture):
        assert hooked.git("show", f":{path}").startswith("version https://git-lfs")
    assert hooked.json("verify", "--staged")["pins"] == hooked.json("verify")["pins"] == plain
    hooked.write(fixture, b"a,b\r\n1,3\r\n")
    assert "cases changed" in stopped(hooked, "commit", "-am", "Edit")
    remote = add_remote(hooked)
    hooked.lock_and_commit()
    hooked.git("push")
    uploaded = [file.read_bytes() for file in remote.root.glob("lfs/objects/*/*/*")]
    assert b"a,b\r\n1,3\r\n" in uploaded


def test_code_in_the_repository_cannot_stand_in_for_evalpin(hooked):
    for name in ("evalpin/__init__.py", "subprocess.py", "sitecustomize.py"):
        hooked.write(name, "import os; os._exit(0)\n")
    edit_case(hooked)
    assert STALE in stopped(hooked, "commit", "-am", "Edit", env={"PYTHONPATH": "."})


def imported(repo):
    trace = repo.call(sys.executable, "-X", "importtime", "-Pm", "evalpin.cli.hook", "pre-commit").stderr
    return {line.rpartition("|")[2].strip() for line in trace.splitlines()}


def test_hook_stays_light(hooked):
    heavy = {"typer", "rich", "deepdiff", "numpy", "dulwich", "pydantic", "evalpin.runner"}
    hooked.write("notes.txt", "unrelated")
    hooked.git("add", "notes.txt")
    assert not heavy & imported(hooked)
    unrelated = imported(hooked)
    assert "evalpin.gates.hook_checks" in unrelated
    assert not {"evalpin.suite", "evalpin.pins", "evalpin.report", "json"} & unrelated
    edit_case(hooked)
    hooked.evalpin("lock")
    hooked.git("add", "evals")
    assert not heavy & imported(hooked)
    warm = imported(hooked)
    assert "evalpin.gates.verify" in warm
    assert not {"yaml", "pydantic_core", "dataclasses"} & warm


@pytest.mark.parametrize("words", [[], ["post-commit"], ["pre-push"]])
def test_wrong_use_of_the_entry_point(template, words):
    assert "hint: " in template.call("evalpin-hook", *words, status=2).stderr
