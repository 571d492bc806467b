"""The real pre-commit, husky and lefthook."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from hook_stories import (
    STALE,
    add_remote,
    bare,
    edit_case,
    force_commit,
    hooked,
    script,
    stopped,
    template,
    unrelated_commit,
)
from support import CASES, Repo

__all__ = ["bare", "hooked", "template"]
SOURCE = Path(__file__).parents[2]
ALL_HOOKS = ("-t", "pre-commit", "-t", "pre-merge-commit", "-t", "pre-push")


@pytest.fixture(autouse=True)
def private_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "store"))


def configure(repo, source):
    repo.write(".pre-commit-config.yaml", json.dumps({"repos": [source]}))
    force_commit(repo)


def goes_through_every_hook(repo):
    add_remote(repo)
    repo.git("rm", CASES)
    assert "removed `c0`" in stopped(repo, "commit", "-m", "Delete")
    force_commit(repo)
    assert "removed `c0`" in stopped(repo, "push")
    repo.git("reset", "--hard", "HEAD~")
    repo.git("switch", "-c", "side")
    edit_case(repo)
    assert STALE in stopped(repo, "commit", "-am", "Edit")
    force_commit(repo)
    repo.git("switch", "main")
    assert STALE in stopped(repo, "push", "origin", "side")
    assert STALE in stopped(repo, "merge", "--no-ff", "side")
    repo.lock_and_commit("Merge")
    repo.git("push")


def test_manifest_with_the_installed_program(bare):
    bare.call("pre-commit", "validate-manifest", SOURCE / ".pre-commit-hooks.yaml")
    (hook,) = yaml.safe_load((SOURCE / ".pre-commit-hooks.yaml").read_text())
    configure(bare, {"repo": "local", "hooks": [hook | {"language": "system"}]})
    assert not bare.json("hooks", "status")["active"]
    bare.call("pre-commit", "install", *ALL_HOOKS)
    assert bare.json("hooks", "status")["active"]
    goes_through_every_hook(bare)
    edit_case(bare, 1)
    force_commit(bare)
    bare.call("pre-commit", "run")
    assert "edited `c1`" in bare.call("pre-commit", "run", "--all-files", status=1).stdout


@pytest.mark.external
def test_manifest_in_an_environment_that_pre_commit_builds(bare, tmp_path):
    source = Repo.create(tmp_path / "evalpin")
    for name in ("src", "hooks", "evals", "refund_agent"):
        shutil.copytree(SOURCE / name, source.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(SOURCE / name, source.root)
    configure(bare, {"repo": str(source.root), "rev": source.commit(), "hooks": [{"id": "evalpin"}]})
    bare.call("pre-commit", "install", "--install-hooks", *ALL_HOOKS)
    goes_through_every_hook(bare)


@pytest.mark.parametrize("first", ["evalpin", "pre-commit"])
def test_beside_the_hook_that_pre_commit_installs(bare, first):
    theirs = {"id": "x", "name": "their check", "entry": "git --version", "language": "system"}
    configure(bare, {"repo": "local", "hooks": [theirs | {"pass_filenames": False}]})
    earliest = script(bare, ".git/hooks/pre-commit", "#!/bin/sh\necho earliest\n").read_bytes()
    if first == "pre-commit":
        bare.call("pre-commit", "install")
    bare.evalpin("hooks", "install")
    bare.call("pre-commit", "install")
    assert bare.json("hooks", "status")["active"]
    edit_case(bare)
    said = stopped(bare, "commit", "-am", "Edit")
    assert [said.count(text) for text in (STALE, "their check", "earliest")] == [1, 1, 1]
    bare.evalpin("hooks", "uninstall")
    bare.call("pre-commit", "uninstall")
    assert [file.read_bytes() for file in (bare.root / ".git/hooks").iterdir()] == [earliest]


def add_what_is_printed(repo, manager):
    found = repo.json("hooks", "install", status=1)
    assert found["manager"] == manager
    for hook in found["hooks"].values():
        with open(hook["path"], "a", newline="\n") as file:
            file.write(hook["add"] + "\n")


@pytest.mark.external
def test_husky(bare):
    if not shutil.which("husky"):
        pytest.skip("husky is not on PATH")
    bare.call("husky")
    add_what_is_printed(bare, "husky")
    force_commit(bare)
    assert bare.json("hooks", "status")["active"]
    unrelated_commit(bare)
    goes_through_every_hook(bare)


@pytest.mark.external
@pytest.mark.parametrize("name", ["lefthook.yml", ".lefthook.toml"])
def test_lefthook(bare, name):
    if not shutil.which("lefthook"):
        pytest.skip("lefthook is not on PATH")
    bare.write(name, "")
    add_what_is_printed(bare, "lefthook")
    assert not bare.json("hooks", "status")["active"]
    force_commit(bare)
    bare.call("lefthook", "install")
    assert bare.json("hooks", "status")["active"]
    goes_through_every_hook(bare)
