"""`tirproof.bench`, on what a caller holds as objects."""

import pytest

tirproof = pytest.importorskip("tirproof")

BRIEF = {"quick": True, "threads": 1, "repetitions": 2, "ceilings": False}


def reordered(program):
    sch = tirproof.Schedule(program)
    _, j, k = sch.get_loops("product")
    sch.reorder(k, j)
    return sch


def test_functions_are_schedulers_and_baselines():
    scale = 1
    baselines = {"numpy": lambda a, b: a @ b * scale}
    result = tirproof.bench(
        "matmul",
        shape=(5, 7, 3),
        scheduler=reordered,
        baselines=baselines,
        min_ratio=1e9,
        against="numpy",
        **BRIEF,
    )
    timings = {each.variant: each for each in result.timings}
    assert (timings["reordered"].verdict, timings["reordered"].shape) == ("proved", "5x7x3")
    assert timings["numpy"].baseline and len(timings["numpy"].samples) == 2
    [check] = result.checks
    assert not result and check.ratio == timings["numpy"].seconds / timings["reordered"].seconds
    assert list(result.to_pandas()["variant"]) == list(timings)
    assert "reordered" in tirproof.report(result).to_markdown()


def test_programs_and_schedules_are_taken_as_they_are():
    program = tirproof.workload("matmul").program("5x7x3")
    result = tirproof.bench(program, schedule={"mine": reordered(program)}, after=reordered(program), **BRIEF)
    assert result.passed and [each.variant for each in result.timings] == ["naive", "mine", "after"]
    with pytest.raises(tirproof.InputError, match="the suites are"):
        tirproof.bench(suite="alexnet")


def test_the_options_of_a_proof_apply():
    program = tirproof.workload("matmul").program("2x2x8")
    sch = tirproof.Schedule(program)
    sch.rfactor(sch.split(sch.get_loops("product")[2], [None, 2])[1], 0)
    result = tirproof.bench(program, after=sch, exact=True, time_unknown=True, filter="after", **BRIEF)
    [timing] = result.timings
    assert not result and timing.verdict == "unknown" and timing.seconds > 0


def test_objects_get_names_of_their_own():
    program = tirproof.workload("matmul").program("5x7x3")
    result = tirproof.bench(
        program,
        schedule=[reordered(program), tirproof.tune(program, seconds=0)],
        after={"tile=2": reordered(program)},
        baselines=[lambda a, b: a @ b, lambda a, b: a.dot(b)],
        **BRIEF,
    )
    names = ["naive", "schedule", "schedule-2", "tile=2", "baseline", "baseline-2"]
    assert result.passed and [each.variant for each in result.timings] == names
    with pytest.raises(tirproof.InputError, match="`shape` is for workloads"):
        tirproof.tune(program, shape=(5, 7, 3))
