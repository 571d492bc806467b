"""How often `bisect` names the planted commit of 64, and what it pays.

    python benchmarks/bisect_accuracy.py [--tries 2000] [--real 20]

Simulated tries go through the search that the command uses. Real ones build a repository and run the command.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from evalpin.analysis.bisect_search import locate

COMMITS, CASES, TRIALS = 64, 120, 5
FULL_RUNS = 6 * CASES * TRIALS
# The pass rates before and after the planted commit.
RATES = [(0.9, 0.1), (0.9, 0.0), (1.0, 0.0), (0.9, 0.5), (1.0, 0.7), (0.9, 0.9), (0.5, 0.5)]
# The rates at both ends of an even decline, and the commits that it is spread over. Naming any one is wrong.
DECLINES = [(1.0, 0.0, 64), (0.9, 0.1, 64), (1.0, 0.0, 16)]
AGENT = """\
import random
VERSION = {number}
def respond(text, context):
    flaky = random.Random(f"{seed} {{VERSION}} {{text}} {{context['trial']}}").random() < 0.1
    right = text != "q7" or VERSION < {planted}
    return text.upper() if right != flaky else "no"
"""


def simulated(seed, before, after, spread=1):
    chance = random.Random(seed)
    planted, calls = chance.randint(1, COMMITS + 1 - spread), 0

    def sample(position, trials):
        nonlocal calls
        calls += trials
        rate = before - (before - after) * min(1, max(0, (position + 1 - planted) / spread))
        return sum(chance.random() < rate for _ in range(trials)), trials

    found = locate(COMMITS, sample)
    return (
        found.bad == planted and before != after and spread == 1
    ) if found.verdict == "found" else None, calls


def real(seed):
    planted = random.Random(seed).randint(1, COMMITS)
    cases = ({"id": f"c{n}", "input": f"q{n}", "checks": [{"equals": f"Q{n}"}]} for n in range(CASES))
    suite = {
        "evals/evalpin.toml": '[agent]\ncall = "agent:respond"\npaths = ["agent.py"]\n',
        "evals/cases/core/cases.jsonl": "".join(json.dumps(case) + "\n" for case in cases),
    }
    stream = ""
    for number in range(COMMITS + 1):
        files = {"agent.py": AGENT.format(number=number, seed=seed, planted=planted)} | (
            {} if number else suite
        )
        stream += f"commit refs/heads/main\ncommitter Test <test@example.com> {number} +0000\n"
        stream += f"data {len(str(number))}\n{number}\n"
        stream += "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    with tempfile.TemporaryDirectory() as folder:

        def call(*command, given=""):
            return subprocess.run(command, cwd=Path(folder), input=given.encode(), capture_output=True).stdout

        call("git", "init", "-b", "main")
        call("git", "fast-import", given=stream)
        call("git", "reset", "--hard")
        command = "bisect", f"HEAD~{COMMITS}", "HEAD", "--case", "c7", "--jobs", "1", "--json"
        result = json.loads(call(sys.executable, "-m", "evalpin", *command))
    return result["commit"] and result["subject"] == str(planted), result["calls"]["agent"]


def report(name, tries):
    verdicts, calls = zip(*tries, strict=True)
    right, wrong, none = (f"{verdicts.count(kind) / len(tries):.1%}" for kind in (True, False, None))
    mean = statistics.mean(calls)
    cells = name, len(tries), right, wrong, none, f"{mean:.0f}", max(calls), f"{mean / FULL_RUNS:.1%}"
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=2000)
    parser.add_argument("--real", type=int, default=20)
    options = parser.parse_args()
    print(
        "| pass rate | tries | right commit | wrong commit | none named | mean calls | most | of full runs |"
    )
    print("|---|" + "--:|" * 7)
    for before, after in RATES if options.tries else ():
        report(
            f"{before:.0%} → {after:.0%}", [simulated(seed, before, after) for seed in range(options.tries)]
        )
    for before, after, spread in DECLINES if options.tries else ():
        tries = [simulated(seed, before, after, spread) for seed in range(options.tries)]
        report(f"{before:.0%} → {after:.0%}, evenly over {spread} commits", tries)
    if options.real:
        report("90% → 10%, real repositories", [real(seed) for seed in range(options.real)])


if __name__ == "__main__":
    main()
