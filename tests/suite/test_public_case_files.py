"""Case files and their histories, as public projects wrote them."""

import json
import re

import pytest

from evalpin.git.project import Project
from evalpin.git.stored import at_revision
from evalpin.pins.diff import diff_suites
from evalpin.pins.suite import Suite
from evalpin.report.suite_diff import diff_json

SETTINGS = {"promptfoo_classification.csv": 'input = "text"', "sqleval-basic": 'id = "question"'}


def test_each_file_has_its_stated_count(repo, real_data):
    folder = real_data / "case-files"
    counts = re.findall(r"(?m)^\| (\S+) \|[^|]+\| (\d+) \|", (folder / "SOURCE.md").read_text())
    assert len(counts) == len(list(folder.iterdir())) - 1
    for name, count in counts:
        file = repo.write(f"evals/cases/{name}", (folder / name).read_bytes())
        repo.write("evals/evalpin.toml", f"[cases]\n{SETTINGS.get(name, '')}\n")
        assert repo.json("lock")["cases"] == int(count), name
        file.unlink()


@pytest.mark.parametrize("name", ["tau2-airline", "sqleval-basic", "mongodb-conversations"])
def test_diff_follows_a_real_history(repo, real_data, name):
    folder = real_data / "suite-history" / name
    repo.write("evals/evalpin.toml", f"[cases]\n{SETTINGS.get(name, '')}\n")
    repo.commit()
    for step in map(json.loads, (folder / "history.jsonl").read_text().splitlines()):
        source = folder / step["file"]
        repo.write(f"evals/cases/all{source.suffix}", source.read_bytes())
        repo.commit()
        sides = (Suite(at_revision(Project(repo.root), each)) for each in ("HEAD~1", "HEAD"))
        cases = diff_json(diff_suites(*sides))["cases"]
        found = [len(cases[kind]) for kind in ("added", "removed", "edited")]
        assert found == [step["added"], step["removed"], step["changed"]], step["file"]
        assert cases["edited"] == sorted(step["changed_ids"] or [])
    if name == "tau2-airline":
        assert cases["changed_everywhere"] == ["evaluation_criteria.reward_basis"]
        assert sum(len(fields) > 1 for fields in cases["fields"].values()) == 29
