"""The same work as `evalpin run`, in pydantic-evals: DATASET TRIALS JOBS SECONDS_A_CALL."""

import asyncio
import sys
from pathlib import Path

from pydantic_evals import Dataset
from pydantic_evals.reporting import EvaluationReportAdapter

dataset, trials, jobs, seconds = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4])


async def respond(text: str) -> str:
    if seconds:
        await asyncio.sleep(seconds)
    return "ok"


report = (
    Dataset[str, str, None]
    .from_file(dataset)
    .evaluate_sync(respond, repeat=trials, max_concurrency=jobs, progress=False)
)
Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
assert report.averages().assertions == 1
