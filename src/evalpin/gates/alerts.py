"""Telling a stage's owner, through a command or a webhook."""

import json
import os
import shutil
import subprocess
from typing import Any

from evalpin.gates.results import Alert, GateResult
from evalpin.gates.stages import Stage
from evalpin.git.repository import clean_environment
from evalpin.pins.suite import Suite

_SECONDS, _MOST_LINES = 30, 20


def send_alerts(suite: Suite, stage: Stage, result: GateResult) -> list[Alert]:
    """One alert an owner. It holds case ids and figures, and nothing of inputs, outputs or reasons."""
    settings = suite.config.get("alert", {})
    troubled = [(step, each) for step, each in result.every_finding() if each.verdict != "pass"]
    owners: dict[str, set[str]] = {}
    for step in stage["steps"]:
        if owner := step["alert"]:
            owners.setdefault(settings.get("owner", owner) if owner == "owner" else owner, {""}).add(
                step["name"]
            )
    alerts = []
    for owner, steps in owners.items():
        findings = [
            {"step": step or None, "subject": each.subject, "verdict": each.verdict, "message": each.message}
            for step, each in troubled
            if step in steps and each.kind != "weakening"
        ]
        if not findings:
            continue
        payload = json.dumps(_payload(owner, result, findings)).encode()
        sent = []
        if "command" in settings:
            sent.append(Alert(owner, "command", _call(suite, settings["command"], owner, payload)))
        if "webhook_env" in settings:
            sent.append(Alert(owner, "webhook", _post(settings["webhook_env"], payload)))
        alerts += sent or [
            Alert(owner, None, "set `command` or `webhook_env` under [alert] in evals/evalpin.toml")
        ]
    return alerts


def _payload(owner: str, result: GateResult, findings: list[dict[str, Any]]) -> dict[str, Any]:
    record = result.applied.run.record if result.applied else None
    lines = "\n".join(
        f"{each['verdict']}: {each['subject']}: {each['message']}" for each in findings[:_MOST_LINES]
    )
    # Chat tools read `<...>` and `@name` as mentions, which only the owner's name may be.
    lines = lines.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "@\u200b")
    return {
        "text": f"{owner}: evalpin gate {result.stage}: {result.verdict}\n{lines}",
        "owner": owner,
        "stage": result.stage,
        "verdict": result.verdict,
        "run": record and record["id"],
        "commit": record and record["commit"],
        "findings": findings,
    }


def _call(suite: Suite, command: list[str], owner: str, payload: bytes) -> str | None:
    root = suite.project.root
    program = shutil.which(root / command[0] if os.path.dirname(command[0]) else command[0])
    if not program:
        return f"there is no program `{command[0]}`"
    try:
        status = subprocess.run(
            [program, *command[1:]],
            cwd=root,
            input=payload,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=clean_environment() | {"EVALPIN_OWNER": owner},
            timeout=_SECONDS,
        ).returncode
    except subprocess.TimeoutExpired:
        return f"`{command[0]}` took over {_SECONDS} seconds"
    except OSError as fault:
        return f"`{command[0]}` did not start: {fault.strerror}"
    return f"`{command[0]}` exited with {status}" if status else None


def _post(variable: str, payload: bytes) -> str | None:
    """The address is a secret, so no message repeats what an error says of it."""
    import urllib.request
    from http.client import HTTPException

    url = os.environ.get(variable, "").strip()
    if not url.lower().startswith(("http://", "https://")):
        return "the variable that `webhook_env` names holds no http(s) address"
    # Without a redirect handler, the alert goes to that address or nowhere.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    try:
        request = urllib.request.Request(url, payload, {"Content-Type": "application/json"})
        with opener.open(request, timeout=_SECONDS) as reply:
            return None if 200 <= reply.status < 300 else f"the webhook answered {reply.status}"
    except (OSError, ValueError, HTTPException) as fault:
        return f"the webhook could not be reached ({type(getattr(fault, 'reason', fault)).__name__})"
