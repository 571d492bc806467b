"""Python and command agents: what they get, what they may answer, and how they fail."""

import json
import os
import py_compile
import sys

import pytest
from runner_support import PYTHON, Lab, alive, eventually
from support import CASES

from evalpin.runner.checker import may_be_long

COMMAND = f'command = [{PYTHON}, "-S", "agent.py"]\n'
posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX processes")


@pytest.fixture
def lab(repo, monkeypatch):
    return Lab(repo, monkeypatch)


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_crash_a_hang_or_noise_costs_that_trial_only(lab, kind):
    lab.agent(f"""
        import sys
        print("loading")
        {kind} respond(text):
            print("noise " * 1000)
            os.write(1, b"\\x00\\xff raw noise")
            assert sys.stdin.read() == ""
            if text == "raises": raise KeyError("order")
            if text == "exits": sys.exit(4)
            if text == "dies": os._exit(7)
            if text == "hangs": time.sleep(600)
            if text == "none": return None
            if text == "object": return object()
            if text == "nan": return {{"output": float("nan")}}
            return text.upper()
    """)
    faulty = ["raises", "exits", "dies", "hangs", "none", "object", "nan"]
    lab.cases("a", *faulty, "z")
    assert lab.outcomes("--timeout", 1.5) == {"a": "pass", "z": "pass"} | dict.fromkeys(faulty, "error")
    shown = lab.repo.evalpin("show", "latest").stdout
    for cause in (
        "KeyError: 'order'",
        "agent.py:",
        "status 7",
        "timed out after 1.5 s",
        "returned None",
        "not JSON",
    ):
        assert cause in shown


def test_coroutines_share_a_process_and_time_out_by_themselves(lab):
    lab.agent("""
        import asyncio
        async def respond(text):
            log(os.getpid())
            while text == "hangs" or len(logged()) < 4:
                await asyncio.sleep(0.01)
            return text.upper()
    """)
    lab.cases("a", "b", "c", "hangs")

    def calls():
        (lab.logs / "calls").write_text("")
        assert lab.outcomes("--timeout", 2) == {"a": "pass", "b": "pass", "c": "pass", "hangs": "error"}
        assert len(set(lab.logged()[:4])) == 1
        return len(lab.logged())

    # A busy machine can stall the event loop, and then the late trial is rightly made again.
    assert any(calls() == 4 for _ in range(8))


def test_plain_functions_run_side_by_side(lab):
    lab.agent("""
        def respond(text):
            log(os.getpid())
            while len(logged()) < 3:
                time.sleep(0.01)
            return text.upper()
    """)
    lab.numbered(6)
    assert lab.run("--jobs", 3, "--timeout", 30)["score"] == 1
    assert len(set(lab.logged())) == 3


def test_a_command_that_crashes_hangs_or_logs(lab):
    lab.script(
        """
        import json, subprocess, sys
        text = json.load(sys.stdin)
        print("a warning", file=sys.stderr)
        if text == "fails": sys.exit("no such order")
        if text == "hangs": time.sleep(600)
        if text == "logs": print("starting"); print(json.dumps({"output": "LOGS"})); sys.exit()
        if text == "leaves": log(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"]).pid)
        print(json.dumps(text.upper()) if text == "quoted" else text.upper())
        """,
        COMMAND,
    )
    lab.cases("plain", "quoted", "logs", "fails", "hangs", "leaves", "é")
    outcomes = lab.outcomes("--timeout", 3)
    assert {name for name in outcomes if outcomes[name] != "pass"} == {"fails", "hangs"}
    assert "status 1: a warning no such order" in lab.repo.evalpin("show").stdout
    eventually(lambda: not alive(lab.logged()[0]))


def test_an_answer_past_the_size_limit_costs_that_trial_only(lab):
    lab.agent("def respond(text): return 'x' * (65 << 20) if text == 'huge' else text.upper()")
    lab.cases("a", "huge", "z")
    assert lab.outcomes("--jobs", 1) == {"a": "pass", "huge": "error", "z": "pass"}
    assert "more than 64 MiB" in lab.repo.evalpin("show").stdout


def test_a_command_that_prints_without_end_is_stopped(lab):
    lab.script("while True: os.write(1, b'x' * 1_000_000)", COMMAND)
    lab.cases("a")
    assert "printed more than" in lab.repo.evalpin("run").stdout


CONVERSATION = [
    {
        "id": "talk",
        "turns": ["a", "b", "c"],
        "checks": [{"equals": "2 a,A,b,B c"}, {"tool_order": ["a", "c"]}],
    }
]
REPLY = """
        def reply(text, context):
            log(f"{context['conversation_id']} {context['trial']}")
            said = ",".join(message["content"] for message in context["history"])
            output = f"{context['turn']} {said} c" if text == "c" else text.upper()
            return {"output": output, "tool_calls": [text], "cost": 0.25, "model": "m1"}
"""


@pytest.mark.parametrize("kind", ["call", "command"])
def test_turns_are_one_conversation(lab, kind):
    if kind == "call":
        lab.agent(REPLY + "        respond = reply")
    else:
        main = """
        import json, sys
        sent = json.load(sys.stdin)
        print(json.dumps(reply(sent["input"], sent["context"])))
        """
        lab.script(REPLY + main, COMMAND + "context = true\n")
    lab.repo.rows(CASES, CONVERSATION)
    run = lab.run("--trials", 2)
    assert run["outcomes"] == {"talk": ["pass", "pass"]}
    assert run["usage"]["agent"] | {"seconds": 0} == {"calls": 6, "cost": 1.5, "models": ["m1"], "seconds": 0}
    assert sorted(line.split()[1] for line in set(lab.logged())) == ["0", "1"]
    assert len({line.split()[0] for line in lab.logged()}) == 2


def test_each_trial_gets_a_fresh_copy_of_its_fixtures_and_never_the_answer(lab):
    lab.agent("""
        from pathlib import Path
        def respond(given, *, context):
            log(f"{given} {context}")
            folder = Path(context["fixtures"])
            seen = [path.name for path in folder.rglob("*.txt")], (folder / "orders/1.txt").read_bytes()
            (folder / "orders/1.txt").write_text("spoilt")
            return str(seen == (["1.txt"], b"new\\n"))
    """)
    lab.repo.write("evals/cases/core/fixtures/orders/1.txt", b"new\r\n")
    lab.repo.write("evals/cases/core/fixtures/other.txt", "x")
    case = {"input": {"n": 1}, "checks": [{"equals": "True"}], "expectation": "hush"}
    other = case | {"id": "b", "fixtures": ["other.txt"], "skip": True}
    lab.repo.rows(CASES, [case | {"id": "a", "fixtures": ["orders"]}, other])
    assert lab.outcomes("--trials", 3, "--jobs", 1) == {"a": "pass pass pass", "b": "skip skip skip"}
    assert not any("hush" in line for line in lab.logged())
    assert not list(lab.temp.iterdir())


def test_rate_limits_are_retried_and_then_missing(lab):
    lab.agent(
        """
        class RateLimitError(Exception): pass
        class Status(Exception):
            def __init__(self, code): self.status_code = code
        def respond(text):
            log(text)
            if text == "always" or (text == "once" and logged().count(text) == 1): raise RateLimitError("slow down")
            if text == "wrapped": raise RuntimeError("step failed") from ExceptionGroup("tasks", [Status(503)])
            if text == "key": raise Status(401)
            if text == "disk": raise OSError(28, "No space left on device")
            if text == "bug": raise Status(400)
            return text.upper()
        """,
        "[run]\nretries = 1\n",
    )
    lab.cases("once", "always", "wrapped", "key", "disk", "bug")
    run = lab.run("--jobs", 1, status=3)
    missing = {name: ["missing"] for name in ("always", "wrapped", "key", "disk")}
    assert run["outcomes"] == missing | {"once": ["pass"], "bug": ["error"]}
    assert run["score"] == 0.5
    assert [lab.logged().count(text) for text in ("once", "always", "key", "bug")] == [2, 2, 1, 1]


def test_a_command_asks_for_a_retry_with_status_75(lab):
    lab.script("log(1); print('A'); raise SystemExit(75 if len(logged()) < 3 else 0)", COMMAND)
    lab.cases("a")
    assert lab.outcomes() == {"a": "pass"}


def test_a_record_holds_no_output_error_text_or_secret(lab, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-very-secret-1")
    monkeypatch.setenv("AGENT_MODEL", "pinned-value")
    lab.agent(
        """
        def respond(text):
            key = os.environ["SHOP_API_KEY"]
            if text == "b": raise ValueError("rawerror " + key)
            return {"output": "rawoutput " + key, "model": "m/" + key, "cost": True}
        """,
        'env = ["AGENT_MODEL"]\n',
    )
    lab.judge("j", "def grade(item): return {'passed': False, 'reason': 'rawreason ' + item['output']}")
    lab.cases("a", "b")
    printed = lab.repo.evalpin("run").stdout
    assert "rawerror $SHOP_API_KEY" in printed and "very-secret" not in printed
    record = lab.records()[0].read_text()
    assert not [word for word in ("raw", "very-secret", "pinned-value", '"cost"') if word in record]


@pytest.mark.parametrize("kind", ["call", "command"])
def test_stale_bytecode_never_runs(lab, kind):
    helper = lab.repo.write("helper.py", "WORD = 'X'\n")
    py_compile.compile(str(helper), invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = helper.stat()
    helper.write_text("WORD = 'A'\n")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.repo.write("agent.py", "import helper\nprint(helper.WORD)\ndef respond(text): return helper.WORD\n")
    lab.repo.write(
        "evals/evalpin.toml", "[agent]\n" + ('call = "agent:respond"' if kind == "call" else COMMAND)
    )
    lab.cases("a")
    assert lab.outcomes() == {"a": "pass"}


def test_gits_own_variables_do_not_reach_the_agent(lab):
    lab.agent(
        "def respond(text): return text.upper() + ''.join(n for n in os.environ if n in ('GIT_DIR', 'GIT_INDEX_FILE'))"
    )
    lab.cases("a")
    git = lab.repo.root / ".git"
    assert lab.outcomes(env={"GIT_DIR": str(git), "GIT_INDEX_FILE": str(git / "index")}) == {"a": "pass"}


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("def respond(text:\n", 'call = "agent:respond"', "agent.py:1: SyntaxError"),
        ("import no_such_sdk\n", 'call = "agent:respond"', "agent.py:1: ModuleNotFoundError"),
        ("def reply(text): pass\n", 'call = "agent:respond"', "has no attribute 'respond'"),
        ("import os; os._exit(3)\n", 'call = "agent:respond"', "exited with status 3"),
        ("", 'call = "json:dumps"', "which is not the pinned code"),
        ("", 'command = ["no-such-program"]', "`no-such-program` was not found"),
        ("", "", "does not say how to call the agent"),
    ],
)
def test_an_agent_that_cannot_start_is_an_error_and_no_score(lab, source, settings, cause):
    lab.repo.write("agent.py", source)
    lab.repo.write("evals/evalpin.toml", f"[agent]\n{settings}\n")
    lab.numbered(8)
    assert cause in lab.repo.evalpin("run", status=2).stderr
    assert not lab.records()
    assert not list(lab.repo.root.glob(".git/evalpin/unfinished/*"))


def test_cases_are_picked_by_group_file_tag_or_id(lab):
    lab.agent("def respond(text): return 'A'")
    case = {"input": "a", "checks": [{"equals": "A"}]}
    lab.repo.rows("evals/cases/core/one.jsonl", [case | {"id": "012"}, case | {"id": "b", "tags": ["slow"]}])
    lab.repo.rows("evals/cases/edge/two.jsonl", [case | {"id": "slow"}])
    for picks, ids in [
        (["core"], ["012", "b"]),
        (["two.jsonl", "012"], ["012", "slow"]),
        (["tag:slow"], ["b"]),
        (["core", "evals/cases/edge/two.jsonl"], ["012", "b", "slow"]),
    ]:
        run = lab.run(*(word for pick in picks for word in ("--cases", pick)))
        assert (list(run["outcomes"]), run["partial"]) == (ids, len(ids) < 3)
    assert "did you mean `core`?" in lab.repo.evalpin("run", "--cases", "cor", status=2).stderr


def test_what_could_not_be_graded_or_is_too_much_is_refused_before_any_call(lab):
    lab.agent("def respond(text): log(text)")
    lab.cases("a")
    assert "over the limit" in lab.repo.evalpin("run", "--trials", 10**9, status=2).stderr
    assert "over the limit" in lab.repo.evalpin("run", "--jobs", 10**6, status=2).stderr
    lab.repo.write(CASES, lab.repo.read(CASES) + '{"id": "b", "input": "b"}\n')
    assert "cases.jsonl:2: case `b` has no check" in lab.repo.evalpin("run", status=2).stderr
    assert not lab.logged()


@posix
def test_exit_handlers_run_and_no_descendant_is_left(lab):
    lab.agent("""
        import atexit, subprocess, threading
        atexit.register(log, "flushed", "exit")
        def respond(text):
            threading.Thread(target=time.sleep, args=(600,)).start()
            log(subprocess.Popen(["sleep", "600"]).pid)
            if os.path.exists(f"/proc/self/task/{os.getpid()}/children"):
                log(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            return text.upper()
    """)
    lab.cases("a")
    assert lab.outcomes() == {"a": "pass"}
    assert lab.logged("exit") == ["flushed"]
    eventually(lambda: not any(map(alive, lab.logged())), 10)


def test_regrade_asks_only_the_judges_that_changed(lab):
    lab.agent("def respond(text): log(text); return text.upper()")
    lab.judge("kept", "def grade(item): log(1, 'kept'); return True")
    lab.judge("edited", "def grade(item): return True")
    lab.cases("a", "b", "c")
    old = lab.run("--name", "old")
    lab.judge("edited", "def grade(item): log(1, 'edited'); return item['output'] != 'B'")
    lab.agent("def respond(text): return 'other'")
    assert "--max-calls 2" in lab.repo.evalpin("regrade", "old", "--max-calls", 2, status=3).stderr
    new = lab.repo.json("regrade", "old")
    assert new["outcomes"] == {"a": ["pass"], "b": ["fail"], "c": ["pass"]}
    assert (new["pins"]["agent"], new["reused"]) == (old["pins"]["agent"], [old["id"]])
    assert new["pins"]["judges"] != old["pins"]["judges"]
    assert [len(lab.logged(name)) for name in ("calls", "kept", "edited")] == [3, 3, 3]
    lab.cases("a", "b", "new")
    assert lab.repo.json("regrade", new["id"], status=3)["outcomes"]["new"] == ["missing"]


def test_an_old_revision_is_not_blamed_for_an_ignored_file_that_its_copy_lacks(lab):
    lab.repo.write(".gitignore", "__pycache__/\nwords.txt\n")
    lab.repo.write("words.txt", "A")
    lab.agent("def respond(text): return open(os.path.abspath('words.txt')).read()")
    lab.cases("a")
    lab.repo.lock_and_commit()
    lab.repo.replace("agent.py", ".read()", ".read().strip()")
    done = lab.repo.evalpin("attribute", "HEAD", ".", status=3)
    assert "needs words.txt" in done.stdout + done.stderr
    lab.repo.replace("evals/evalpin.toml", "[agent]", '[agent]\nlink = ["words.txt"]')
    assert lab.repo.json("attribute", "HEAD", ".")["before"] == 1


def test_an_error_above_a_long_stack_is_the_one_shown(lab):
    lab.script(r"os.write(2, b'TypeError: x is undefined\n' + b'  at main\n' * 9); os._exit(1)", COMMAND)
    lab.cases("a")
    assert "status 1: TypeError: x is undefined" in lab.repo.evalpin("run").stdout


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def respond(text): yield text", "is a generator"),
        ("async def respond(text): yield text", "is a generator"),
        ("class respond: pass", "is a class"),
        ("class Bot:\n def reply(self, text): return text\nrespond = Bot.reply", "needs an instance"),
        ("def respond(): return ''", "must take (input)"),
        ("def respond(text, *, model): return ''", "`respond(text, model)` must take"),
    ],
)
def test_what_cannot_answer_is_refused_and_not_scored(lab, source, cause):
    lab.agent(source)
    lab.cases("a")
    assert cause in lab.repo.evalpin("run", status=2).stderr
    assert not lab.records()


def test_a_trial_starts_where_the_first_did_and_may_hold_everyday_values(lab):
    lab.agent("""
        import decimal, enum, pathlib, uuid
        Kind = enum.Enum("Kind", {"GIFT": "gift"})
        def respond(text, ctx=None):
            os.chdir("evals")
            print("\\ud83d")
            given = [decimal.Decimal("1.5"), Kind.GIFT, uuid.UUID(int=0), pathlib.Path("a"), ctx["turn"]]
            return {"output": given, "raw": object(), "cost": decimal.Decimal("0.25")}
    """)
    wanted = [1.5, "gift", "00000000-0000-0000-0000-000000000000", "a", 0]
    lab.repo.rows(CASES, [{"id": "a", "input": "a", "checks": [{"equals": wanted}]}])
    assert lab.outcomes("--jobs", 1, "--trials", 2) == {"a": "pass pass"}
    assert json.loads(lab.records()[0].read_bytes())["usage"]["agent"]["cost"] == 0.5


@pytest.mark.parametrize("module", ["json", "types", "time", "src.agent"])
def test_the_projects_modules_do_not_hide_the_standard_ones(lab, module):
    lab.repo.write("src/types.py", "")
    lab.repo.write(
        module.replace(".", "/") + ".py", "async def respond(text):\n    return {'output': text.upper()}\n"
    )
    lab.repo.write("evals/evalpin.toml", f'[agent]\ncall = "{module}:respond"\n')
    lab.cases("a")
    assert lab.outcomes() == {"a": "pass"}


def test_an_agent_that_loads_only_once_is_told_to_use_one_job(lab):
    lab.agent("""
        os.mkdir(os.path.join(os.environ["LOGS"], "held"))
        def respond(text):
            time.sleep(0.5)
            return text.upper()
    """)
    lab.numbered(2)
    assert "--jobs 1" in lab.repo.evalpin("run", status=2).stderr


def test_a_check_that_hangs_or_crashes_costs_that_trial_only(lab):
    lab.agent("def respond(text): return text")
    nested, tenths = {"regex": "^(a+)+$"}, {"json_schema": {"multipleOf": 0.1}}
    shaped = {"json_schema": {"pattern": "^a"}}
    cases = {
        "hangs": ("a" * 60 + "!", nested),
        "matches": ("aaa", nested),
        "differs": ("b", nested),
        "crashes": ("1e400", tenths),
        "shaped": ('"b"', shaped),
    }
    lab.repo.rows(CASES, [{"id": name, "input": text, "checks": [it]} for name, (text, it) in cases.items()])
    done = lab.repo.evalpin("run", "--json", status=3)
    assert json.loads(done.stdout)["outcomes"] == {
        "hangs": ["ungraded"],
        "matches": ["pass"],
        "differs": ["fail"],
        "crashes": ["ungraded"],
        "shaped": ["fail"],
    }
    assert "correct the check" in done.stderr


@pytest.mark.parametrize(
    ("pattern", "length", "long"),
    [
        (r"refund of \$\d+", 2000, False),
        (r"(?i)\b(yes|no)\b", 100_000, False),
        (r"\d+x", 100_000, True),
        (r".*.*.*.*x", 200, True),
        (r"(a|aa)+$", 1, True),
        (r"(?x)(a+) +$", 1, True),
        ("a?" * 30 + "a" * 30, 30, True),
    ],
)
def test_only_a_search_that_may_be_long_gets_a_process(pattern, length, long):
    assert may_be_long("regex", pattern, {"output": "a" * length}) is long


def test_a_judges_absurd_cost_does_not_lose_the_record(lab):
    lab.agent("def respond(text): return text.upper()")
    lab.judge("tone", "def grade(item): return {'passed': True, 'cost': 1e308}")
    lab.numbered(2)
    assert lab.run()["score"] == 1


def test_an_internal_error_is_undecided_and_the_run_can_be_resumed(lab):
    lab.agent("def respond(text):\n    log(text)\n    return text.upper()")
    lab.numbered(3)
    broken = "import evalpin.runner.run as run, evalpin.cli.main as cli; run.save_run = lambda *_: 1 / 0; cli.main()"
    said = lab.repo.call(sys.executable, "-c", broken, "run", status=3, faulty=True).stderr
    assert "ZeroDivisionError" in said
    assert "evalpin run --resume" in said
    assert lab.run("--resume")["score"] == 1
    assert len(lab.logged()) == 3


def test_any_object_with_an_output_is_an_answer(lab):
    lab.agent("""
        import collections, dataclasses, types
        def respond(text):
            fields = ["output", "state"]
            kinds = {
                "tuple": collections.namedtuple("Result", fields),
                "data": dataclasses.make_dataclass("Result", fields, namespace={"cost": lambda self: 1}),
                "plain": types.SimpleNamespace,
            }
            return kinds[text](output=text.upper(), state=object())
    """)
    lab.cases("tuple", "data", "plain")
    assert lab.outcomes() == {"tuple": "pass", "data": "pass", "plain": "pass"}


@posix
def test_a_name_that_is_not_utf8_loses_no_run(lab):
    lab.agent("def respond(text): return text.upper()")
    lab.cases("a")
    assert lab.run("--name", "caf\udce9")["name"] == "caf?"
