"""The examples in docs/python.md."""

import re
import sys
from pathlib import Path

API, PLUGIN = re.findall(
    r"(?s)```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
)


def test_the_examples_run(repo):
    repo.write("agent.py", "respond = str.upper\n")
    repo.write("test_agent.py", PLUGIN)
    repo.rows("evals/cases/cases.jsonl", [{"id": name, "input": name, "expected": "A"} for name in "ab"])
    assert repo.call(sys.executable, "-c", API).stdout.splitlines()[1:] == ["0.5", "['b']", "-0.5"]
    repo.call(sys.executable, "-m", "pytest", "--evalpin", status=1)
    assert repo.json("show")["outcomes"] == {"a": ["pass"] * 3, "b": ["fail"] * 3}
