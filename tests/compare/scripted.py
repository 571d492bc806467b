"""A project whose agent answers from a table, so that a test says each trial's outcome."""

import json

from support import CASES

AGENT = """\
import json, os, pathlib

PLAN = {plan}


def respond(text):
    log = pathlib.Path({log!r})
    calls = log.read_text().split() if log.exists() else []
    key = {version!r} + ":" + text
    with log.open("a") as file:
        print(key, file=file)
    letters = PLAN.get(text, "P")
    letter = letters[min(calls.count(key), len(letters) - 1)]
    if letter == "E":
        raise KeyError("no such order")
    return {{"P": "ok fine", "F": "wrong fine", "J": "ok rude", "U": "ok mute"}}[letter]
"""
JUDGE = """\
def grade(item):
    if "mute" in item["output"]:
        return None
    return {"passed": "rude" not in item["output"], "reason": "too rude"}
"""


class Scripted:
    """A case's letters are its answers in the order of the calls; the last one repeats.

    P passes, F fails the check, J fails the judge, U leaves the judge without a verdict, E crashes.
    """

    def __init__(self, repo, cases):
        self.repo, self.log = repo, repo.root.parent / "calls.log"
        repo.write(".gitignore", "__pycache__/\n")
        self.cases(cases)

    def cases(self, cases):
        rows = [
            {"id": name, "input": name, "checks": [{"contains": "ok"}]} | more for name, more in cases.items()
        ]
        self.repo.rows(CASES, rows)

    def judge(self, settings="", prompt="Is it polite?\n"):
        self.repo.judge("tone", JUDGE, prompt, settings)

    def calibrate(self):
        labels = [
            {"id": f"{word}{n}", "input": f"q{n}", "output": f"{word} {n}", "label": word == "fine"}
            for word in ("fine", "rude")
            for n in range(12)
        ]
        self.repo.rows("evals/judges/tone/calibration.jsonl", labels)
        self.repo.evalpin("calibrate")

    def agent(self, version, plan):
        self.repo.agent(
            AGENT.format(plan=json.dumps(plan), log=str(self.log), version=version), "[run]\njobs = 1\n"
        )
        return self.repo.lock_and_commit(version)

    def run(self, name, plan=None, trials=1, status=0):
        if plan is not None:
            self.agent(name, plan)
        return self.repo.json("run", "--name", name, "--trials", trials, status=status)

    def calls(self):
        return self.log.read_text().split()


def ids(rows):
    return [row["id"] for row in rows]
