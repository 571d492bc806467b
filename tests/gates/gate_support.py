"""A project with gates, driven in this process."""

import json

from evalpin.gates.gate import run_stage
from evalpin.git.project import Project
from evalpin.report.gate import gate_json
from evalpin.report.gate_files import write_artifacts

CASES = "evals/cases/golden/cases.jsonl"
GATES = "evals/gates.yml"
# `world.json` is outside the pin, as a provider is. `BROKEN` is inside it.
AGENT = """\
import json, os, random, time

BROKEN = {broken!r}

def respond(text):
    with open({log!r}, "a") as log:
        log.write(text + "\\n")
    world = json.load(open({world!r})) if os.path.exists({world!r}) else {{}}
    time.sleep(world.get("sleep", 0))
    if text in world.get("crash", ()):
        raise KeyError(text)
    if text in BROKEN + world.get("wrong", []) or (text in world.get("flaky", ()) and random.random() < 0.5):
        return "wrong"
    return text.upper()
"""
# It fails an answer that says `wrong`, or whatever else its prompt names.
JUDGE = """\
def grade(item):
    if item["input"] == "outage":
        raise RuntimeError("no verdict")
    return not any(word in str(item["output"]) for word in item["prompt"].split("\\n")[0].split()[1:])
"""


def case(number, **fields):
    return {
        "id": f"c{number}",
        "trace_id": "t",
        "input": f"q{number}",
        "checks": [{"equals": f"Q{number}"}],
    } | fields


class Team:
    """Ten cases c0 to c9 in the group `golden`, of which c0 is critical."""

    def __init__(self, repo, folder=None):
        self.repo = repo
        folder = folder or repo.root.parent
        self.log, self.world_file = folder / "calls.log", folder / "world.json"

    def start(self, gates, cases=None, settings=""):
        self.settings = settings
        self.repo.write(".gitignore", "__pycache__/\n")
        self.agent()
        self.cases(cases or [case(0, critical=True), *map(case, range(1, 10))])
        self.repo.write(GATES, gates)
        self.base = self.commit()
        return self

    def agent(self, *broken):
        source = AGENT.format(broken=list(broken), log=str(self.log), world=str(self.world_file))
        self.repo.agent(source, getattr(self, "settings", ""))

    def world(self, **state):
        self.world_file.write_text(json.dumps(state))

    def cases(self, rows):
        self.repo.rows(CASES, rows)

    def edit_case(self, name, **fields):
        """None drops a field; with no fields, the case."""
        rows = [json.loads(line) for line in self.repo.read(CASES).splitlines()]
        rows = [row | fields if row["id"] == name else row for row in rows if fields or row["id"] != name]
        self.cases([{key: value for key, value in row.items() if value is not None} for row in rows])

    def judge(self, name="tone", words="wrong", settings="", calibrated=True):
        from evalpin.calibration.calibrate import calibrate
        from evalpin.calibration.marks import adopt_judges

        self.repo.judge(name, JUDGE, f"Fail {words}\n{{{{output}}}}\n", settings)
        if not calibrated:
            return adopt_judges(self.repo.suite())
        rows = [
            {"id": f"l{n}", "input": f"i{n}", "output": "fine" if n % 2 else "wrong", "label": bool(n % 2)}
            for n in range(24)
        ]
        self.repo.rows(f"evals/judges/{name}/calibration.jsonl", rows)
        calibrate(self.repo.suite())

    def commit(self):
        from evalpin.pins.locking import lock_suite

        lock_suite(self.repo.suite())
        return self.repo.commit()

    def calls(self):
        """The inputs that the agent got since this was last asked."""
        found = self.log.read_text().split() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return found

    def run(self, name="run", trials=None, pick=()):
        from evalpin.analysis.launch import launch
        from evalpin.runner.bench import Controls
        from evalpin.runner.plan import Plan

        return launch(self.repo.suite(), Plan(name, trials, pick), Controls(jobs=1))

    def gate(self, stage="pull_request", controls=None, **options):
        from evalpin.runner.bench import Controls

        project = Project(self.repo.root)
        result = run_stage(project, stage, controls or Controls(jobs=1), **options)
        write_artifacts(project, result)
        found = gate_json(project, result)
        everything = found["findings"] + [rule for step in found["steps"].values() for rule in step["rules"]]
        if result.status:
            assert any(each["hint"] for each in everything if each["verdict"] == result.verdict), "a dead end"
        return found


def step(*lines, stage="on_pull_request"):
    return f"{stage}:\n  checks:\n" + "".join(f"    {line}\n" for line in lines)


def rule(found, at=0, name="checks"):
    return found["steps"][name]["rules"][at]
