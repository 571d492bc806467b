"""A stand-in for a CI service: it runs a job's shell steps in a fresh clone and serves its artifacts."""

import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import yaml
from support import Repo

SOURCE = Path(__file__).parents[2]
TOKEN = "test-token"


class Host:
    def __init__(self, origin, folder):
        self.origin, self.folder, self.jobs = origin, folder, 0
        # Each finished job: its event, its name and its artifact.
        self.runs = []
        self.leaked = []
        host = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                known = any(TOKEN in value for value in self.headers.values())
                if url.path.startswith("/storage/"):
                    host.leaked += [self.path] * known
                    found = host.runs[int(url.path.split("/")[2])]["artifact"]
                else:
                    found = host.answer(url.path, dict(parse_qsl(url.query))) if known else None
                self.send_response(404 if found is None else 302 if isinstance(found, int) else 200)
                if isinstance(found, int):
                    self.send_header("Location", f"/storage/{found}")
                self.end_headers()
                self.wfile.write(found if isinstance(found, bytes) else json.dumps(found).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path, query):
        newest = list(enumerate(self.runs))[::-1]
        if found := re.fullmatch(r"/repos/o/r/actions/workflows/(.+)\.yml/runs", path):
            wanted = (found[1], query.get("event"))
            return {
                "workflow_runs": [{"id": n} for n, run in newest if (run["name"], run["event"]) == wanted]
            }
        if found := re.fullmatch(r"/repos/o/r/actions/runs/(\d+)/artifacts", path):
            run = self.runs[int(found[1])]
            return {
                "artifacts": [{"id": int(found[1]), "expired": False}] * (run.get("upload") == query["name"])
            }
        if found := re.fullmatch(
            r"/repos/o/r/actions/artifacts/(\d+)/zip|/projects/1/jobs/(\d+)/artifacts", path
        ):
            return int(found[1] or found[2])
        if path == "/projects/1/pipelines":
            return [{"id": n} for n, run in newest if run["event"] == query["source"]]
        if found := re.fullmatch(r"/projects/1/pipelines/(\d+)/jobs", path):
            return [{"id": int(found[1]), "name": self.runs[int(found[1])]["name"]}]
        if path == "/projects/1/jobs/artifacts/main/download":
            return next((n for n, run in newest if run["name"] == query["job"] and not run["status"]), None)
        return None

    def checkout(self, ref, whole):
        self.jobs += 1
        clone = self.origin.clone(
            self.folder / f"job{self.jobs}", "-b", ref, *([] if whole else ["--depth=1"])
        )
        clone.git("checkout", "--detach")
        return clone

    def finish(self, clone, event, name, status, log, path, upload=None):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for file in sorted((clone.root / path).glob("*")):
                archive.write(file, file.name if upload else path + file.name)
            files = [Path(name).name for name in archive.namelist()]
        run = {"event": event, "name": name, "status": status, "log": log, "files": files, "clone": clone}
        self.runs.append(run | {"artifact": buffer.getvalue(), "upload": upload})
        return self.runs[-1]

    def github(self, name, ref, event, inputs=None):
        """The workflow of this name; with `inputs`, the composite action in its place."""
        workflow = yaml.safe_load(self.origin.git("show", f"{ref}:.github/workflows/{name}.yml"))
        [job] = workflow["jobs"].values()
        clone = self.checkout(ref, job["steps"][0]["with"]["fetch-depth"] == 0)
        if event == "pull_request":
            clone.git("checkout", "--detach", "origin/main")
            clone.git("merge", "--no-ff", "--no-edit", f"origin/{ref}")
        values = {"github.token": TOKEN, "github.event.repository.default_branch || github.ref_name": "main"}
        steps = job["steps"]
        if inputs:
            action = yaml.safe_load((SOURCE / "action.yml").read_text())
            given = (
                {key: each["default"] for key, each in action["inputs"].items()} | {"token": TOKEN} | inputs
            )
            values |= {f"inputs.{key}": value for key, value in given.items()}
            steps = [step for step in action["runs"]["steps"] if step.get("name") != "Install"]

        def filled(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values.get(found[1], ""), text)

        env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(SOURCE),
            "GITHUB_API_URL": self.url,
            "GITHUB_BASE_REF": "main" * (event == "pull_request"),
            "GITHUB_OUTPUT": str(self.folder / f"output{self.jobs}"),
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_STEP_SUMMARY": str(self.folder / f"summary{self.jobs}"),
            "GITHUB_WORKSPACE": str(clone.root),
            "no_proxy": "127.0.0.1",
        }
        status, log = 0, ""
        for step in steps:
            if "run" in step and (not status or "!cancelled()" in step.get("if", "")):
                assert "${{" not in step["run"]
                folder = filled(step.get("working-directory", job["defaults"]["run"]["working-directory"]))
                own = {key: filled(value) for key, value in step.get("env", {}).items()}
                done = Repo(clone.root / folder).call(
                    "bash", "-eo", "pipefail", "-c", step["run"], status=None, env=env | own
                )
                status, log = status or done.returncode, log + done.stdout + done.stderr
        upload = steps[-1]["with"]
        return self.finish(clone, event, name, status, log, filled(upload["path"]), filled(upload["name"]))

    def gitlab(self, name, ref, event, **variables):
        [include] = yaml.safe_load(self.origin.git("show", f"{ref}:.gitlab-ci.yml"))["include"]
        jobs = yaml.safe_load(self.origin.git("show", f"{ref}:{include['local']}"))
        job = jobs[jobs[name]["extends"]] | jobs[name]
        clone = self.checkout(ref, job["variables"]["GIT_DEPTH"] == "0")
        env = variables | {
            "CI_API_V4_URL": self.url,
            "CI_DEFAULT_BRANCH": "main",
            "CI_JOB_TOKEN": TOKEN,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.origin.git("merge-base", "main", ref),
            "CI_PROJECT_DIR": str(clone.root),
            "CI_PROJECT_ID": "1",
            "no_proxy": "127.0.0.1",
        }
        done, after = (
            clone.call("bash", "-eo", "pipefail", "-c", "\n".join(lines), status=None, env=env)
            for lines in (job["before_script"] + job["script"], job["after_script"])
        )
        log = done.stdout + done.stderr + after.stdout + after.stderr
        return self.finish(clone, event, name, done.returncode, log, job["artifacts"]["paths"][0])
