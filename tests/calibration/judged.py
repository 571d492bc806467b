"""A project with a judge to calibrate, and a model server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FOLDER = "evals/judges/tone"
LABELS, LOCK, PROMPT, SETTINGS = (
    f"{FOLDER}/{name}" for name in ("calibration.jsonl", "calibration.lock", "prompt.md", "judge.toml")
)
# It fails an output that holds a word from the first line of its prompt, and logs each call.
GRADE = """
    def grade(item):
        with open(".git/calls", "a") as log:
            log.write(item["output"] + "\\n")
        banned = [word for word in item["prompt"].splitlines()[0].split() if word in item["output"].split()]
        return {"passed": not banned, "reason": f"it says {banned}", "cost": 0.01}
"""


def labels(count=20, start=0):
    return [
        {
            "id": f"x{n:02}",
            "input": f"q{n}",
            "output": f"{'rude' if n % 2 else 'kind'} a{n}",
            "label": not n % 2,
        }
        for n in range(start, start + count)
    ]


def add_judge(repo):
    repo.write("evals/rubrics/reply.md", "Be polite.\n")
    repo.judge("tone", GRADE, "rude\n{{rubric}}\n{{output}}\n", 'rubrics = ["reply"]\n')
    repo.rows(LABELS, labels())
    return repo


def calls(repo):
    """Since it was last asked."""
    log = repo.root / ".git/calls"
    made = len(log.read_text().splitlines()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return made


def openai_reply(text, stop="stop", model="m-2027-01", **message):
    choice = {"index": 0, "finish_reason": stop, "message": {"role": "assistant", "content": text, **message}}
    return {"model": model, "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


def anthropic_reply(text, stop="end_turn", model="m-2027-01"):
    content = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}] if text else []
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"type": "message", "model": model, "content": content, "stop_reason": stop, "usage": usage}


class ModelServer(ThreadingHTTPServer):
    """`answer(request)` gives a body, or a status, a body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, request))
        answer = self.server.answer(request)
        if answer is None:
            return
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
