import os
import shutil
import sys
import venv
from pathlib import Path

import pytest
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

import evalpin

__all__ = ["bare", "hooked", "template"]
HOOK = ".git/hooks/pre-commit"


def hook_files(repo):
    folder = repo.root / ".git/hooks"
    return {
        file.name: (file.lstat().st_mode, file.read_bytes()) for file in folder.iterdir() if file.is_file()
    }


def test_install_twice_then_uninstall_gives_the_earlier_hook_back(bare):
    script(bare, HOOK, "#!/bin/sh\necho ran >> .git/log\n")
    before = hook_files(bare)
    assert not bare.json("hooks", "status")["active"]
    bare.evalpin("hooks", "install")
    once = hook_files(bare)
    found = bare.json("hooks", "install")
    assert hook_files(bare) == once
    assert found["active"]
    assert found["hooks"]["pre-commit"]["earlier"].endswith("pre-commit.before-evalpin")
    unrelated_commit(bare)
    assert bare.read(".git/log") == "ran\n"
    for _ in range(2):
        bare.evalpin("hooks", "uninstall")
        assert hook_files(bare) == before


def test_backup_is_never_overwritten(bare):
    script(bare, HOOK, "#!/bin/sh\necho first\n")
    bare.evalpin("hooks", "install")
    script(bare, HOOK, "#!/bin/sh\necho second\n")
    before = hook_files(bare)
    assert "holds a still earlier one" in bare.evalpin("hooks", "install", status=2).stderr
    assert hook_files(bare) == before
    assert "pre-commit.before-evalpin" in bare.evalpin("hooks", "uninstall").stdout
    assert hook_files(bare) == {name: before[name] for name in ("pre-commit", "pre-commit.before-evalpin")}


def test_earlier_hook_can_still_refuse_and_a_disabled_one_stays_off(bare):
    script(bare, HOOK, "#!/bin/sh\necho no >&2; exit 1\n")
    bare.evalpin("hooks", "install")
    assert stopped(bare, "commit", "--allow-empty", "-m", "Empty") == "no\n"
    (bare.root / f"{HOOK}.before-evalpin").chmod(0o644)
    unrelated_commit(bare)


def test_earlier_hook_keeps_its_name_and_its_neighbours(bare):
    script(
        bare,
        HOOK,
        """\
        #!/bin/sh
        cd "$(dirname "$0")" && . ./.settings && "./$(basename "$0").d/lint" > ran && test -f ../../agent.py
        """,
    )
    bare.evalpin("hooks", "install")
    bare.write(".git/hooks/.settings", "export WORD=linted\n")
    script(bare, f"{HOOK}.d/lint", "#!/bin/sh\necho $WORD\n")
    unrelated_commit(bare)
    assert bare.read(".git/hooks/ran") == "linted\n"
    assert not list(bare.root.glob(".git/hooks.*"))


def test_hooks_that_are_links_to_one_script(bare):
    dispatcher = script(bare, "scripts/hook", '#!/bin/sh\nbasename "$0" >> .git/log\n')
    text = dispatcher.read_bytes()
    (bare.root / ".git/hooks").mkdir()
    (bare.root / HOOK).symlink_to("../../scripts/hook")
    (bare.root / ".git/hooks/commit-msg").symlink_to("pre-commit")
    bare.evalpin("hooks", "install")
    unrelated_commit(bare)
    assert bare.read(".git/log") == "pre-commit\ncommit-msg\n"
    bare.evalpin("hooks", "uninstall")
    assert os.readlink(bare.root / HOOK) == "../../scripts/hook"
    assert dispatcher.read_bytes() == text


def test_what_a_formatter_restages_is_checked(bare):
    bare.write(".git/formatted", bare.read(CASES).replace('"q0"', '"Q0"'))
    script(bare, HOOK, f"#!/bin/sh\ncp .git/formatted {CASES} && git add {CASES}\n")
    bare.evalpin("hooks", "install")
    bare.write("agent.py", "# new\n")
    assert STALE in stopped(bare, "commit", "-am", "Agent")


def test_earlier_push_hook_gets_the_arguments_and_the_input(bare):
    add_remote(bare)
    script(bare, ".git/hooks/pre-push", '#!/bin/sh\n{ echo "$@"; cat; } > .git/log\n')
    edit_case(bare)
    force_commit(bare)
    push = ("push", "origin", "main", "main:copy")
    bare.git(*push, "--dry-run")
    alone = bare.read(".git/log")
    (bare.root / ".git/log").unlink()
    bare.evalpin("hooks", "install")
    assert STALE in stopped(bare, *push)
    assert bare.read(".git/log") == alone
    assert alone.count("\n") == 3


def test_odd_paths_a_bare_path_variable_and_a_lost_interpreter(bare, tmp_path):
    place = tmp_path / "Zoë's $HOME `dir`"
    venv.create(place / "env", symlinks=os.name != "nt")
    python = next((place / "env").glob("*/python.exe" if os.name == "nt" else "bin/python"))
    link = next((place / "env").rglob("site-packages")) / "evalpin.pth"
    link.write_text("\n".join([str(Path(evalpin.__file__).parents[1]), *filter(None, sys.path)]))
    repo = Repo(shutil.move(bare.root, place))
    script(repo, HOOK, "#!/bin/sh\n")
    repo.call(python, "-m", "evalpin", "hooks", "install")
    # A graphical client has no virtual environment on its PATH.
    gui = {"PATH": os.environ["PATH"].split(os.pathsep, 1)[1]}
    edit_case(repo)
    assert STALE in stopped(repo, "commit", "-am", "Edit", env=gui)

    lost = (
        f"error: the pre-commit hook cannot start evalpin with {python.as_posix()}\n"
        "hint: run `evalpin hooks install` from an environment that has evalpin\n"
    )
    link.unlink()
    assert stopped(repo, "commit", "-am", "Edit") == lost
    python.unlink()
    assert stopped(repo, "commit", "-am", "Edit").endswith(lost)
    assert repo.json("hooks", "status")["hooks"]["pre-commit"]["fault"].endswith("is gone")
    repo.evalpin("hooks", "install")
    assert STALE in stopped(repo, "commit", "-am", "Edit")


def test_install_from_a_linked_worktree_serves_them_all(bare):
    bare.git("worktree", "add", "../linked")
    bare.evalpin("-C", "../linked/evals", "hooks", "install")
    edit_case(bare)
    assert STALE in stopped(bare, "commit", "-am", "Edit")


def test_hooks_path_inside_the_git_folder(bare):
    bare.git("config", "core.hooksPath", str(bare.root / ".git/my hooks"))
    bare.evalpin("-C", "evals", "hooks", "install")
    edit_case(bare)
    assert STALE in stopped(bare, "commit", "-am", "Edit")


@pytest.mark.parametrize("kind", ["tracked", "global", "link"])
def test_shared_folder_is_left_alone_and_the_printed_lines_work(bare, tmp_path, monkeypatch, kind):
    folder = tmp_path / "my hooks" if kind == "global" else bare.root / ".githooks"
    script(bare, folder / "pre-commit", "#!/bin/sh\n")
    if kind == "link":
        (bare.root / ".git/hooks").symlink_to(folder)
    elif kind == "tracked":
        bare.git("config", "core.hooksPath", ".githooks")
    else:
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(shutil.copy(os.environ["GIT_CONFIG_GLOBAL"], tmp_path)))
        bare.git("config", "--global", "core.hooksPath", str(folder))
    assert 'evalpin-hook pre-push "$@" || exit' in bare.evalpin("hooks", "install", status=1).stdout
    assert [file.name for file in folder.iterdir()] == ["pre-commit"]
    for hook in bare.json("hooks", "status")["hooks"].values():
        with open(hook["path"], "a", newline="\n") as file:
            file.write(hook["add"] + "\n")
        os.chmod(hook["path"], 0o755)
    assert bare.json("hooks", "install")["active"]
    add_remote(bare)
    edit_case(bare)
    assert STALE in stopped(bare, "commit", "-am", "Edit")
    force_commit(bare)
    assert STALE in stopped(bare, "push")
    assert "Remove the call" in bare.evalpin("hooks", "uninstall", status=1).stdout


def test_hooks_path_set_after_the_install(hooked):
    hooked.git("config", "core.hooksPath", ".husky/_")
    found = hooked.json("hooks", "status")
    assert (found["active"], found["manager"]) == (False, "husky")
    assert Path(found["hooks"]["pre-commit"]["path"]) == (hooked.root / ".husky/pre-commit").resolve()
    hooked.evalpin("hooks", "uninstall")
    assert not (hooked.root / HOOK).exists()


def test_hooks_that_are_switched_off(bare):
    bare.git("config", "core.hooksPath", str(bare.write("nothing", "")))
    assert "git runs no hooks here" in bare.evalpin("hooks", "install", status=2).stderr


def test_outside_a_repository(tmp_path):
    assert "not in a git repository" in Repo(tmp_path).evalpin("hooks", "install", status=2).stderr
