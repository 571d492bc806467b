"""A suite large enough to be parsed by several processes."""

import os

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


def test_helpers_give_the_digests_of_one_process(large, monkeypatch):
    alone, here, parse = index(large, monkeypatch, 1), [], indexer._index
    monkeypatch.setattr(indexer, "_index", lambda job: here.append(job[1]) or parse(job))
    assert index(large, monkeypatch, 3) == alone
    # The work of a helper that failed would be done again here.
    assert 0 < len(here) < len(PATHS)


@pytest.mark.parametrize("cores", [1, 3])
def test_the_first_fault_is_reported_whoever_meets_it(large, monkeypatch, cores):
    for path in PATHS[3:]:
        large.write(path, large.read(path) + "{broken\n")
    with pytest.raises(EvalpinError, match=f"^{PATHS[3]}:11: not valid JSON"):
        index(large, monkeypatch, cores)
