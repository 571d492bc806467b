import json
import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
from support import Repo

ROOT = Path(__file__).parents[2]


def test_the_three_stories(demo):
    repo, played = demo
    effects = played["effects"]
    assert (effects["agent"]["fixed"], effects["agent"]["broke"]) == (["018", "019", "020"], [])
    assert (len(effects["judges"]["broke"]), effects["judges"]["real"]) == (8, True)
    assert played["calls"]["agent"] == 15
    assert played["hook"]["stopped"]
    assert "judge `tone` changed since it was calibrated" in played["hook"]["said"]
    compared = played["compare"]
    assert (len(compared["fixed"]), len(compared["broke"])) == (9, 5)
    assert compared["after"] > compared["before"]
    assert played["gate"]["verdict"] == "block"
    assert repo.git("status", "--porcelain") == ""
    repo.evalpin("verify")


def test_the_readme_shows_real_output(demo):
    shown = re.search(
        r"```console\n\$ evalpin attribute\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL
    )[1]
    assert demo[0].evalpin("attribute", env={"COLUMNS": "100"}).stdout.startswith(shown)


def test_stored_files_match_the_published_schemas(demo):
    for pattern, name in [
        ("pins.lock", "pins-lock-1"),
        ("runs/*.json", "run-1"),
        ("judges/*/calibration.lock", "calibration-lock-1"),
        ("judges/*/judge.toml", "judge-toml"),
        ("evalpin.toml", "evalpin-toml"),
    ]:
        schema = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
        files = list((demo[0].root / "evals").glob(pattern))
        assert files
        for file in files:
            content = (json if file.suffix == ".json" else tomllib).loads(file.read_text("utf-8"))
            jsonschema.validate(content, schema)
            with pytest.raises(jsonschema.ValidationError):
                jsonschema.validate(content | {"unknown": 1}, schema)


def test_a_folder_that_is_in_use_is_refused(project):
    assert "not an empty folder" in project.evalpin("demo", ".", status=2).stderr


@pytest.mark.external
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    """Needs the package index."""
    outside = Repo(tmp_path)
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        outside.call(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
        [target] = tmp_path.glob("dist/*.whl")
    outside.call(sys.executable, "-m", "venv", "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    outside.call(scripts / "python", "-m", "pip", "install", target)
    played = json.loads(
        outside.call(shutil.which("evalpin", path=scripts), "demo", "example", "--json").stdout
    )
    assert played["hook"]["stopped"]
    assert played["effects"]["judges"]["real"]
