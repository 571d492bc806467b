"""Agents behind a URL, on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from runner_support import PYTHON, Lab, alive, eventually
from support import CASES


@pytest.fixture
def lab(repo, monkeypatch):
    return Lab(repo, monkeypatch)


@pytest.fixture
def service():
    """It answers in capitals; an input that is a number is the status to answer with."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, text, **headers):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(text)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self):
            server.fetched.append(self.path)
            self.reply(200, server.version)

        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append((text, self.headers.get("Authorization")))
            if text == "deploy":
                server.version += "+"
            if text.isdecimal():
                self.reply(int(text), "", Location="/elsewhere")
            else:
                self.reply(200, json.dumps({"output": text.upper()}))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.fetched, server.version = [], [], "1"
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def configure(lab, url, settings=""):
    lab.repo.write("evals/evalpin.toml", f'[agent]\nurl = "{url}/chat"\n{settings}\n[run]\nretries = 1\n')


def test_statuses_and_headers(lab, service):
    configure(lab, service.url, 'headers = { Authorization = "Bearer ${SHOP_AUTH}" }')
    lab.cases("a", "500", "429", "401", "302")
    assert "needs the variable SHOP_AUTH" in lab.repo.evalpin("run", status=2).stderr
    outcomes = lab.outcomes("--jobs", 1, status=3, env={"SHOP_AUTH": "hunter2-hunter2"})
    assert outcomes == {"a": "pass", "500": "error", "429": "missing", "401": "missing", "302": "missing"}
    assert [text for text, _ in service.seen] == ["a", "500", "429", "429", "401", "302"]
    assert {header for _, header in service.seen} == {"Bearer hunter2-hunter2"}
    assert not service.fetched
    assert "hunter2" not in lab.records()[0].read_text()


def test_an_unreachable_service_is_no_regression(lab):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(lab, f"http://127.0.0.1:{unused.getsockname()[1]}")
        lab.cases("a", "b")
        run = lab.run(status=3)
    assert (run["score"], run["counts"]["missing"]) == (None, 2)


def test_a_service_of_unknown_version_is_never_resumed(lab, service):
    configure(lab, service.url)
    lab.cases("a", "b")
    assert "--resume" not in lab.repo.evalpin("run", "--max-calls", 1, status=3).stderr
    assert "version is unknown" in lab.repo.evalpin("run", "--resume", status=2).stderr


def test_version_url_is_in_the_pin(lab, service):
    configure(lab, service.url, f'version_url = "{service.url}/version"')
    lab.cases("a", "b")
    first = lab.run("--max-calls", 1, status=3)
    service.version = "2"
    assert "the service's version changed" in lab.repo.evalpin("run", "--resume", status=2).stderr
    assert lab.run()["pins"]["agent"] != first["pins"]["agent"]
    service.version = "1"
    assert lab.run("--resume")["pins"] == first["pins"]


def test_a_deploy_in_the_middle_of_a_run_gives_no_record_and_keeps_no_answer(lab, service):
    configure(lab, service.url, f'version_url = "{service.url}/version"')
    lab.cases("deploy", "b")
    assert "changed during the run" in lab.repo.evalpin("run", status=3).stderr
    assert not lab.records()
    assert not any(path.stat().st_size for path in lab.repo.root.glob(".git/evalpin/outputs/*"))


SERVER = """
    import json, signal, sys
    from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            time.sleep({"hangs": 600, "dies": 0}.get(text, 0.05))
            if text == "dies": os._exit(9)
            self.send_response(200); self.end_headers(); self.wfile.write(text.upper().encode())
    log(os.getpid())
    signal.signal(signal.SIGTERM, lambda *_: (log("asked", "stop"), os._exit(0)))
    %s(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
START = f'url = "http://127.0.0.1:{{port}}/"\nstart = [{PYTHON}, "-S", "agent.py", "{{port}}"]\n'


@pytest.mark.parametrize(("server", "fault"), [("ThreadingHTTPServer", "dies"), ("HTTPServer", "hangs")])
def test_a_trial_that_takes_the_started_service_down_costs_that_trial_only(lab, server, fault):
    lab.script(SERVER % server, START)
    lab.cases("a", fault, *"bcdefg")
    assert lab.outcomes("--timeout", 2) == dict.fromkeys("abcdefg", "pass") | {fault: "error"}
    eventually(lambda: not any(map(alive, lab.logged())), 10)


def test_a_hang_in_a_late_turn_is_not_blamed_on_the_trial_behind_it(lab):
    lab.script(SERVER % "HTTPServer", START)
    # The short ones begin after the long ones and are answered before the hang.
    turns = {"guilty": [*"abcdef", "hangs"], "innocent": [*"abcdefghijk"], "x": ["x"], "y": ["y"]}
    rows = [
        {"id": name, "turns": each, "checks": [{"equals": each[-1].upper()}]} for name, each in turns.items()
    ]
    lab.repo.rows(CASES, rows)
    assert lab.outcomes("--timeout", 2, "--jobs", 3) == dict.fromkeys(turns, "pass") | {"guilty": "error"}


def test_a_started_service_is_asked_to_stop(lab):
    lab.script(SERVER % "ThreadingHTTPServer", START)
    lab.cases("a", "b")
    assert lab.run()["score"] == 1
    assert (len(lab.logged()), lab.logged("stop")) == (1, ["asked"])


def test_start_that_fails_or_finds_its_port_taken(lab, service):
    lab.cases(*"abcd")
    lab.script("log(1); raise SystemExit('no database')", START)
    assert "no database" in lab.repo.evalpin("run", status=2).stderr
    assert len(lab.logged()) == 1
    lab.script("", START.replace("{port}", str(service.server_port)))
    assert "already listens" in lab.repo.evalpin("run", status=3).stderr
    assert not service.seen
