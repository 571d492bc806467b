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

__all__ = ["hooked", "template"]


@pytest.fixture
def stale(hooked):
    """`main` is on the remote; `side` holds a stale lock and is checked out."""
    add_remote(hooked)
    hooked.git("switch", "-c", "side")
    edit_case(hooked)
    force_commit(hooked)
    return hooked


def test_the_pushed_commit_is_checked_and_not_the_work_tree(stale):
    stale.evalpin("lock")
    stale.git("add", "evals")
    sha = stale.git("rev-parse", "HEAD")[:7]
    assert stopped(stale, "push", "origin", "side").splitlines()[:2] == [
        f"error: side ({sha}): {STALE}",
        "hint: run `evalpin lock`, then `git add evals`; commit, and push again",
    ]
    stale.commit()
    edit_case(stale, 1)
    stale.git("push", "origin", "side")


def test_stale_commit_below_an_unrelated_one(stale):
    unrelated_commit(stale)
    assert STALE in stopped(stale, "push", "origin", "side")
    assert STALE in stopped(stale, "push", "origin", "side:main")


def test_one_stale_ref_among_several(stale):
    stale.git("switch", "main")
    unrelated_commit(stale)
    said = stopped(stale, "push", "origin", "main", "side")
    assert said.count(STALE) == 1
    assert "check out what you push to side" in said
    stale.git("push", "origin", "main")


def test_tags(stale):
    stale.git("tag", "-am", "Release", "v1")
    assert "error: v1 (" in stopped(stale, "push", "origin", "v1")
    stale.git("tag", "-am", "Release", "good", "main")
    stale.git("tag", "a-file", "HEAD:agent.py")
    stale.git("push", "origin", "good", "a-file")


def test_deletions_and_private_refs(stale):
    stale.git("push", "origin", "side:refs/evalpin/trees/1")
    stale.git("push", "--no-verify", "origin", "side")
    stale.git("push", "origin", ":side")


def test_unrelated_work_on_what_the_remote_already_has(stale):
    stale.git("switch", "-c", "feature", "main")
    unrelated_commit(stale)
    stale.git("push", "origin", "feature")
    stale.git("push", "--no-verify", "origin", "side:main")
    stale.git("rebase", "side")
    stale.git("push", "--force", "origin", "feature")
    unrelated_commit(stale)
    stale.git("push", "origin", "feature", "feature:main", "feature:another")


def test_stale_branch_of_the_remote_does_not_reach_main(stale):
    stale.git("push", "--no-verify", "origin", "side")
    assert STALE in stopped(stale, "push", "origin", "side:main")


def test_force_push(stale):
    stale.git("switch", "main")
    unrelated_commit(stale)
    stale.git("push")
    assert STALE in stopped(stale, "push", "--force", "origin", "side:main")


def test_force_push_over_a_commit_that_was_never_fetched(stale, tmp_path):
    other = stale.clone(tmp_path / "other", "--branch=main")
    unrelated_commit(other)
    other.git("push", "../origin.git", "main")
    assert STALE in stopped(stale, "push", "--force", "origin", "side:main")
    stale.git("push", "--force", "origin", "main")


def test_first_push_to_a_url(stale):
    stale.git("init", "--bare", "../new place.git")
    assert STALE in stopped(stale, "push", "../new place.git", "side")
    stale.git("push", "../new place.git", "main")


def test_push_from_a_bare_clone_with_worktrees(stale, tmp_path):
    clone = stale.clone(tmp_path / "clone.git", "--bare")
    clone.git("worktree", "add", "../linked", "main")
    clone.evalpin("-C", "../linked", "hooks", "install")
    assert STALE in stopped(clone, "push", "../origin.git", "side")
    clone.git("push", "../origin.git", "main:copy")
