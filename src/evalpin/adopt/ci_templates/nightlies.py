"""Import the runs of the default branch's last nightlies from their CI artifacts.

    python nightlies.py github WORKFLOW_FILE ARTIFACT DEFAULT_BRANCH
    python nightlies.py gitlab JOB

Run it in the folder that holds evals/. It never fails the job: a gate runs whatever baseline it lacks.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

NIGHTS = 3
RUN = "run.zip"
# An address, and the header that authenticates a request for it.
Place = tuple[str, tuple[str, str]]


def fetch(place: Place, **query: object) -> Any:
    url, header = place
    request = Request(f"{url}?{urlencode(query)}" if query else url)
    # Downloads redirect to a storage host, which must not get the token.
    request.add_unredirected_header(*header)
    return urlopen(request, timeout=120)


def listing(place: Place, **query: object) -> Any:
    with fetch(place, **query) as reply:
        return json.load(reply)


def github(workflow: str, artifact: str, branch: str) -> Iterator[Place]:
    api = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/actions"
    token = ("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    place = (f"{api}/workflows/{quote(workflow)}/runs", token)
    # A fork's pull request can start this workflow from a branch of the same name, but not by these events.
    runs = [
        run["id"]
        for event in ("schedule", "workflow_dispatch")
        for run in listing(place, branch=branch, event=event, status="completed", per_page=NIGHTS)[
            "workflow_runs"
        ]
    ]
    for run in sorted(runs, reverse=True)[:NIGHTS]:
        found = listing((f"{api}/runs/{run}/artifacts", token), name=artifact)["artifacts"]
        if not (kept := [each["id"] for each in found if not each["expired"]]):
            raise LookupError(f"workflow run {run} has no artifact {artifact}")
        yield f"{api}/artifacts/{max(kept)}/zip", token


def gitlab(job: str) -> Iterator[Place]:
    api = f"{os.environ['CI_API_V4_URL']}/projects/{os.environ['CI_PROJECT_ID']}"
    branch = os.environ["CI_DEFAULT_BRANCH"]
    if not os.environ.get("EVALPIN_GITLAB_TOKEN"):
        # A job token reaches only the newest pipeline that succeeded, which would hide a red nightly.
        if os.environ.get("CI_COMMIT_TAG"):
            raise LookupError(
                "a release needs EVALPIN_GITLAB_TOKEN (scope read_api) to see failed nightlies too"
            )
        url = f"{api}/jobs/artifacts/{quote(branch, safe='')}/download?{urlencode({'job': job})}"
        yield url, ("JOB-TOKEN", os.environ["CI_JOB_TOKEN"])
        return
    token = ("PRIVATE-TOKEN", os.environ["EVALPIN_GITLAB_TOKEN"])
    pipelines = listing(
        (f"{api}/pipelines", token), ref=branch, source="schedule", scope="finished", per_page=20
    )
    left = NIGHTS
    for pipeline in pipelines:
        jobs = listing((f"{api}/pipelines/{pipeline['id']}/jobs", token), per_page=100)
        if own := [each["id"] for each in jobs if each["name"] == job]:
            yield f"{api}/jobs/{max(own)}/artifacts", token
            if not (left := left - 1):
                return


def import_artifact(place: Place) -> None:
    with tempfile.TemporaryDirectory() as folder:
        download, run = Path(folder, "artifact.zip"), Path(folder, RUN)
        with fetch(place) as reply, download.open("wb") as file:
            shutil.copyfileobj(reply, file)
        with zipfile.ZipFile(download) as archive:
            if not (names := [name for name in archive.namelist() if name.rpartition("/")[2] == RUN]):
                raise LookupError(f"a nightly's artifact has no {RUN}")
            with archive.open(names[0]) as member, run.open("wb") as file:
                shutil.copyfileobj(member, file)
        subprocess.run(["evalpin", "import", str(run)], check=True)


def main() -> None:
    system, *arguments = sys.argv[1:]
    imported = 0
    # Newest first, and none past a gap: an older green nightly must not stand in for one that is unreadable.
    try:
        for place in github(*arguments) if system == "github" else gitlab(*arguments):
            import_artifact(place)
            imported += 1
    except (
        OSError,
        HTTPException,
        LookupError,
        ValueError,
        zipfile.BadZipFile,
        subprocess.SubprocessError,
    ) as error:
        print(f"note: looking no further for nightlies: {error}", file=sys.stderr)
    print(f"Nightly runs imported: {imported}. A gate runs any baseline that it lacks.")


if __name__ == "__main__":
    main()
