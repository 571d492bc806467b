import re
import shutil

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
from support import Repo

__all__ = ["hooked", "template"]
ODD = "services/Zoë's $bot [v2]"


@pytest.fixture
def monorepo(hooked):
    for folder in (ODD, "billing"):
        shutil.copytree(hooked.root / "evals", hooked.root / folder / "evals")
    hooked.write("docs/index.md", "Docs\n")
    hooked.commit()
    return hooked


@pytest.mark.parametrize("standing", ["", "billing", ODD, f"{ODD}/evals/cases"])
def test_hint_works_from_where_the_user_stands(monorepo, standing):
    edit_case(Repo(monorepo.root / ODD))
    monorepo.git("add", "--all")
    user = Repo(monorepo.root / standing)
    error, hint = stopped(user, "commit", "-m", "Edit").splitlines()
    assert error == f"error: {ODD}: {STALE}"
    assert ("-C" in hint) == (not standing.startswith(ODD))
    for command in re.findall("`(.*?)`", hint):
        user.call("sh", "-c", command)
    user.git("commit", "-m", "Edit")


def test_every_touched_project_is_reported_and_no_other(monorepo):
    edit_case(monorepo)
    force_commit(monorepo)
    for folder in (ODD, "billing"):
        edit_case(Repo(monorepo.root / folder))
    errors = [line for line in stopped(monorepo, "commit", "-am", "Edit").splitlines() if "error" in line]
    assert errors == [f"error: billing: {STALE}", f"error: {ODD}: {STALE}"]


def test_sparse_index(monorepo):
    monorepo.git("sparse-checkout", "set", "--sparse-index", "billing")
    billing = Repo(monorepo.root / "billing")
    edit_case(billing)
    assert STALE in stopped(billing, "commit", "-am", "Edit")
    billing.lock_and_commit()


def partial_clone(source, folder, *options):

    source.git("config", "uploadpack.allowFilter", "true")
    clone = source.clone(folder, *options)
    clone.evalpin("hooks", "install")
    return clone


def cut_off(clone):
    """Put the remote out of reach. The returned file appears at any attempt to reach it."""
    clone.git("config", "remote.origin.uploadpack", f"touch '{clone.root.parent.as_posix()}/fetched'; false")
    return clone.root.parent / "fetched"


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_partial_clone_fetches_nothing(hooked, tmp_path, kind):
    edit_case(hooked, 1)
    hooked.lock_and_commit()
    clone = partial_clone(hooked, tmp_path / "clone", f"--filter={kind}")
    fetched = cut_off(clone)
    unrelated_commit(clone)
    edit_case(clone)
    assert "cases changed since suite v2 was locked" in stopped(clone, "commit", "-am", "Edit")
    force_commit(clone)
    edit_case(clone, 2)
    said = stopped(clone, "commit", "-am", "Edit")
    assert not fetched.exists()
    assert "cases changed since suite v2 was locked" in said


def test_sparse_partial_clone_is_not_stopped_by_a_suite_that_it_lacks(monorepo, tmp_path):
    monorepo.git("rm", "-r", "billing", "services")
    monorepo.commit()
    clone = partial_clone(monorepo, tmp_path / "clone", "--filter=blob:none", "--sparse")
    fetched = cut_off(clone)
    clone.write("notes.txt", "unrelated")
    clone.git("add", "notes.txt")
    said = clone.call("git", "commit", "-m", "Unrelated").stderr
    assert "warning: not checked: evals/ is outside this sparse checkout" in said
    assert not fetched.exists()


def test_push_of_content_that_a_partial_clone_lacks_says_how_to_get_it(hooked, tmp_path):
    hooked.git("switch", "-c", "side")
    edit_case(hooked)
    hooked.lock_and_commit()
    hooked.git("switch", "main")
    clone = partial_clone(hooked, tmp_path / "clone", "--filter=blob:none")
    clone.git("remote", "rename", "origin", "upstream")
    add_remote(clone)
    push = ("push", "origin", "upstream/side:refs/heads/side")
    said = stopped(clone, *push)
    assert "git lacks its content" in said
    clone.call("sh", "-c", re.findall("`(.*?)`", said)[0])
    clone.git(*push)


def test_shallow_clone(hooked, tmp_path):
    unrelated_commit(hooked)
    clone = hooked.clone(tmp_path / "clone", "--depth=1")
    clone.evalpin("hooks", "install")
    edit_case(clone)
    force_commit(clone)
    assert "cases changed" in stopped(clone, "push", "origin", "HEAD:side")
    clone.lock_and_commit()
    clone.git("push", "origin", "HEAD:side")
