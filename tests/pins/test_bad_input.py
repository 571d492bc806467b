"""Bad input gets file, line, cause and a next step, and leaves the lock alone."""

import pytest
from support import Repo

YAML = "evals/cases/core/more.yaml"
BOMB = "- a0: &a0 [x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("path", "content", "line", "cause"),
    [
        (YAML, "- id: a\n  input: x\n input: [\n", 3, "not valid YAML"),
        (YAML, "- id: a\n  input: x\n  input: y\n", 3, "`input` appears twice"),
        (
            YAML,
            "- id: a\n  input: x\n- input: y\n  id: a\n",
            4,
            "`a` is already used in evals/cases/core/more.yaml:1",
        ),
        (YAML, "# note\n- id: c1\n  input: x\n", 2, "`c1` is already used in evals/cases/core/cases.jsonl:2"),
        (YAML, "- id: a\n  input: x\n  judges: [tone]\n", 3, "no judge `tone`"),
        (YAML, "- id: a\n  input: x\n  critcal: true\n", 3, "misspelt `critical`"),
        (YAML, "- id: a\n  input: x\n  critical: maybe\n", 3, "neither true nor false"),
        (YAML, "- id: a\n  input: x\n  checks:\n    - equals: x\n    - contians: y\n", 5, "contians"),
        (YAML, "- id: a\n  input: x\n  checks:\n    - regex: '('\n", 3, "regular expression"),
        (YAML, "- id: a\n  input: x\n  fixtures: [gone.json]\n", 3, "no fixture `gone.json`"),
        (YAML, "- id: a\n  input: x\n  fixtures: [../../../secret]\n", 3, "outside"),
        (
            YAML,
            "- id: a\n  input: x\n  known_failure: {reason: r, until: 01/02/2027}\n",
            3,
            "starts with the year",
        ),
        (YAML, "- id: a\n  checks: [{equals: x}]\n", 1, "no input"),
        (YAML, "- input: " + "[" * 5000, 1, "nest"),
        (YAML, BOMB, 8, "aliases expand"),
        (YAML, b"- id: a\n  input: caf\xe9\n", 2, "not UTF-8"),
        (
            "evals/cases/golden/a.yaml",
            "- id: a\n  trace_id: t\n  input: x\n- id: b\n  input: y\n",
            4,
            "`b` has no trace_id",
        ),
        ("evals/cases/core/more.jsonl", '{"input": 1}\n\n{"input": 2, "input": 3}\n', 3, "duplicate key"),
        ("evals/cases/core/more.json", '[\n{"input": NaN}]', 2, "not valid JSON"),
        ("evals/evalpin.toml", '[agent]\ncall = "a:b"\ntimout = 3\n', 3, "`agent.timout` is not a known key"),
        (
            "evals/evalpin.toml",
            '[agent]\ncall = "a:b"\nurl = "http://localhost"\n',
            3,
            "both `call` and `url`",
        ),
        ("evals/evalpin.toml", "[run]\n\ntrials = 0\n", 3, "greater than or equal to 1"),
        ("evals/evalpin.toml", "[agent]\ncall = a:b\n", 2, "not valid TOML"),
        ("evals/evalpin.toml", '[cases]\npaths = ["../other"]\n', 2, "outside the project"),
        ("evals/judges/j/judge.toml", 'call = "a:b"\nrubrics = ["gone"]\n', 2, "no rubric `gone`"),
        ("evals/pins.lock", "format = 2\n", 1, "newer than this evalpin"),
        ("evals/pins.lock", "format = 1\nversion\n", 2, "not valid TOML"),
    ],
    ids=lambda value: str(value)[:30].replace("\n", " "),
)
def test_lock_refuses(project, path, content, line, cause):
    project.write(path, content)
    lock = project.read("evals/pins.lock")
    error, hint = project.evalpin("lock", status=2).stderr.splitlines()
    assert error.startswith(f"error: {path}:{line}: ")
    assert cause in error
    assert hint.startswith("hint: ")
    assert project.read("evals/pins.lock") == lock
    assert not list(project.root.glob("evals/.*"))


def test_outside_a_repository(tmp_path):
    (tmp_path / "evals").mkdir()
    done = Repo(tmp_path).evalpin("lock", status=2, env={"GIT_CEILING_DIRECTORIES": str(tmp_path.parent)})
    assert "git init" in done.stderr


def test_a_shallow_clone_gets_the_fetch_that_it_needs(project, tmp_path):
    project.commit()
    clone = project.clone(tmp_path / "clone", "--depth=1")
    hint = clone.evalpin("diff", "HEAD~1", status=3).stderr.split("`")[-2]
    clone.call(*(word.strip('"') for word in hint.split()))
    clone.evalpin("diff", "HEAD~1")


@pytest.mark.parametrize(
    ("old", "new", "cause"), [('"format": 1', '"format": 2', "newer"), ('"P"', '"X"', "cases.c0")]
)
def test_a_record_from_the_future_or_damaged(project, old, new, cause):
    path = project.json("run")["path"]
    project.replace(path, old, new)
    assert cause in project.evalpin("show", path, status=2).stderr
    assert cause in project.evalpin("show", "latest", status=2).stderr
