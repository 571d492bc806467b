"""A suite large enough to be read on several cores."""

import os
import subprocess
import sys
from itertools import islice

import pytest

from evalpin.errors import EvalpinError
from evalpin.pins import indexer

PATHS = [f"evals/cases/core/{number}.jsonl" for number in range(8)]


@pytest.fixture
def large(repo):
    for number, path in enumerate(PATHS):
        repo.rows(path, [{"id": f"{number}-{at}", "input": f"é{at} " * 30_000} for at in range(10)])
    return repo


def index(repo, monkeypatch, cores):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    return list(indexer.index_files(repo.suite().layout, PATHS))


def parsed_here(monkeypatch):
    """The paths that this process parses from now on, in order."""
    paths, parse = [], indexer._index
    monkeypatch.setattr(indexer, "_index", lambda job: paths.append(job[1]) or parse(job))
    return paths


def test_helpers_give_the_digests_of_one_process(large, monkeypatch):
    alone, start = index(large, monkeypatch, 1), indexer._start

    def start_and_wait(*arguments):
        helper = start(*arguments)
        helper.process.wait()
        return helper

    assert index(large, monkeypatch, 3) == alone
    monkeypatch.setattr(indexer, "_start", start_and_wait)
    here = parsed_here(monkeypatch)
    assert index(large, monkeypatch, 3) == alone
    # The work of a helper that failed would be done again here.
    assert here == PATHS[::3]


@pytest.mark.parametrize(
    ("program", "order"),
    [
        ("os.write(1, marshal.dumps({}))", "03674152"),
        ("os.write(2, b'a warning'); os._exit(1)", "03612457"),
    ],
    ids=["claims nothing", "dies"],
)
def test_the_jobs_that_a_helper_leaves_are_done_here(large, monkeypatch, program, order):
    alone, popen = index(large, monkeypatch, 1), subprocess.Popen

    def start(command, **options):
        if indexer.__name__ not in command:
            return popen(command, **options)
        process = popen([sys.executable, "-c", f"import marshal, os; {program}"], **options)
        process.wait()
        return process

    monkeypatch.setattr(subprocess, "Popen", start)
    here = parsed_here(monkeypatch)
    assert index(large, monkeypatch, 3) == alone
    assert here == [PATHS[int(number)] for number in order]


@pytest.mark.parametrize("taken", range(6))
def test_the_two_ends_of_a_share_meet(tmp_path, taken):
    with open(tmp_path / "tally", "wb") as tally:
        front, back = (indexer._claimed(jobs, 5, tally.fileno()) for jobs in ("abcde", "edcba"))
        first = "".join(islice(front, taken))
        assert (first + "".join(back)[::-1], list(front)) == ("abcde", [])


def test_large_files_get_gits_ids(repo):
    paths = [f"data/{number}.bin" for number in range(3)]
    for number, path in enumerate(paths):
        repo.write(path, bytes([number]) * (12 << 20))
    tree = repo.suite().snapshot
    assert list(tree.keys(tree.paths("data")).values()) == repo.git("hash-object", *paths).split()


@pytest.mark.parametrize("cores", [1, 3])
def test_the_first_fault_is_reported_whoever_meets_it(large, monkeypatch, cores):
    for path in PATHS[3:]:
        large.write(path, large.read(path) + "{broken\n")
    with pytest.raises(EvalpinError, match=f"^{PATHS[3]}:11: not valid JSON"):
        index(large, monkeypatch, cores)
