import pytest

from evalpin import api


def rows(passing):
    return [{"case": f"c{n}", "passed": n in passing} for n in range(4)]


def test_record_compare_and_attribute(project):
    here = {"folder": project.root}
    before = api.record(rows({0, 1, 2}), name="before", **here)
    assert before.record["pins"] == api.pins(**here) == api.pins("HEAD", **here)
    project.replace("agent.py", "upper", "lower")
    after = api.record(rows({0, 3}), **here)
    assert api.pins(**here)["agent"] != api.pins("HEAD", **here)["agent"]
    assert (api.score(before), api.score(after)) == (0.75, 0.5)
    comparison = api.compare("before", after, **here)
    assert [case.id for case in comparison.broke] == ["c1", "c2"]
    assert [case.id for case in comparison.fixed] == ["c3"]
    assert api.attribute(before, after, **here).effects["agent"].delta == -0.25


def test_an_incomplete_run_has_no_score(project):
    run = api.record([*rows({0})[:3], {"case": "c3", "passed": None}], folder=project.root)
    with pytest.raises(api.Undecided):
        api.score(run)


def test_a_bad_row_is_named(project):
    with pytest.raises(api.EvalpinError, match=r"^rows:2: "):
        api.record([{"case": "c0", "passed": True}, {"case": "c1", "passed": "perhaps"}], folder=project.root)
