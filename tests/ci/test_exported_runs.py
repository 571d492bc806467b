import json
import zipfile

import pytest
from support import Repo


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A project with the run `dirty`, made on an uncommitted agent and exported beside the repository."""
    repo = Repo.create(tmp_path_factory.mktemp("source") / "repo").scaffold()
    repo.commit("Later")
    repo.replace("agent.py", "text.upper()", "text.upper().replace('Q1', 'nonsense')")
    repo.evalpin("run", "--name", "dirty")
    assert repo.json("export", "--out", "../run.zip")["files"]
    return repo


@pytest.fixture
def exported(source):
    return source.root.parent / "run.zip"


@pytest.fixture
def clone(source, tmp_path):
    return source.clone(tmp_path / "clone")


def repacked(exported, path, change):
    with zipfile.ZipFile(exported) as old, zipfile.ZipFile(path, "w") as new:
        for name, data in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, data)
    return path


def test_a_fresh_clone_can_use_an_imported_run(source, clone, exported):
    path = clone.json("import", exported)["path"]
    assert clone.read(path) == source.read(path)
    [broke] = clone.json("compare", "HEAD", "dirty", "--confirm", 1)["broke"]
    assert (broke["id"], broke["confirmed"]) == ("c1", True) and "nonsense" in broke["reason"]
    assert not clone.json("import", exported)["changed"]
    clone.git("fsck", "--strict")


def test_nothing_is_overwritten(clone, exported, tmp_path):
    path = clone.json("import", exported)["path"]
    outputs = repacked(exported, tmp_path / "o.zip", lambda members: members | {"outputs-0.log": b"other\n"})
    assert "other content" in clone.evalpin("import", outputs, status=2).stderr
    clone.replace(path, '"name": "dirty"', '"name": "mine"')
    assert "other content" in clone.evalpin("import", exported, status=2).stderr
    assert "mine" in clone.read(path) and len(list((clone.root / "evals/runs").iterdir())) == 1
    clone.evalpin("export", "--out", "agent.py", status=2)
    assert "def respond" in clone.read("agent.py")


def test_no_path_comes_from_the_archive(clone, exported, tmp_path):
    def change(members):
        record = json.loads(members["record.json"]) | {"name": "../../../out"}
        return members | {"record.json": json.dumps(record), "../outside": b"x", "agent.py": b"x"}

    path = clone.json("import", repacked(exported, tmp_path / "odd.zip", change))["path"]
    assert clone.git("status", "--porcelain", "-uall") == f"?? {path}" and path.startswith("evals/runs/2")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["clone", "odd.zip"]


@pytest.mark.parametrize(
    "member, content, cause",
    [
        ("evalpin.json", None, "not an exported run"),
        ("evalpin.json", b'{"format": 2}', "newer than this evalpin"),
        ("evalpin.json", b'{"format": 1, "files": false, "output_parts": 99999999999}', "the limit is"),
        ("outputs-0.log", None, "cannot be read"),
        ("record.json", b'{"format": 1, "id": "../x"}', "record.json"),
        ("files.pack", b"PACK", "unpack-objects"),
    ],
)
def test_a_damaged_file_imports_nothing(clone, exported, tmp_path, member, content, cause):
    def change(members):
        return {name: data for name, data in (members | {member: content}).items() if data}

    assert cause in clone.evalpin("import", repacked(exported, tmp_path / "bad.zip", change), status=2).stderr
    assert clone.git("status", "--porcelain") == clone.git("for-each-ref", "refs/evalpin") == ""
    assert not (clone.root / ".git/evalpin/outputs").exists()


def test_a_clone_without_the_runs_commit_stays_sound(source, exported, tmp_path):
    other = Repo.create(tmp_path / "other")
    other.git("pull", "--depth=1", source.root.as_uri(), "main")
    other.git("checkout", "--orphan", "fresh")
    other.commit()
    clone = other.clone(tmp_path / "clone", "--single-branch")
    found = clone.json("import", exported)
    assert found["outputs"] and not found["files"] and "this clone lacks" in found["notes"][0]
    clone.git("fsck")
    clone.git("fetch", source.root.as_uri(), "main")
    assert clone.json("import", exported)["files"]
