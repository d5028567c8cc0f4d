"""tirproof.sweep, and the strategies and the judge. docs/properties.md has more examples, which are run."""

import pytest
from hypothesis import Phase, find, given, settings

import tirproof
from tirproof import strategies

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=10)


def tiler(guarded):
    def schedule(program):
        sch = tirproof.Schedule(program, checked=False)
        j = sch.get_loops("product")[1]
        sch.split(j, [None, 8], disable_predication=not guarded and sch.extent(j) > 8)
        return sch

    return schedule


def test_a_closure_is_swept_and_its_finding_replays(tmp_path):
    sizes = {"N": range(7, 20), "K": [1, 3]}
    result = tirproof.sweep(
        tirproof.workload("matmul"), scheduler=tiler(False), sizes=sizes, count=6, out=tmp_path
    )
    (finding,) = result.findings
    assert not result and (finding.shape, finding.step) == ("1x9x1", 1)
    assert finding.step_place.endswith("test_sweeps.py:16")
    assert finding.replay().finding == "wrong-schedule"
    assert finding.replay(tiler(True)).verdict == "proved"
    assert (
        result.to_pandas()["findings"].sum() == result.failed == result.cases.to_pandas()["finding"].count()
    )


def test_a_sweep_without_a_finding_leaves_no_file():
    result = tirproof.sweep(tirproof.workload("add").program("3x5"), count=3)
    folder = result.out
    assert result and len(result.cases) == 3
    del result
    assert not folder.exists()


@SEEDED
@given(strategies.programs("gemv_int4", "conv2d", sizes={"N": 2}))
def test_each_program_is_valid_and_in_range(program):
    assert program.sizes.get("N", 2) == 2 and program.sizes.get("K", 0) % 128 == 0
    assert tirproof.check(program)


def test_a_wrong_schedule_is_drawn_and_judged():
    wrong = strategies.schedules(tirproof.SizedProgram("mm_relu", {"M": 3, "N": 4, "K": 5}), proved=False)
    searching = settings(SEEDED, max_examples=300, phases=[Phase.generate])
    sch = find(wrong, lambda sch: not tirproof.judge(sch.program, sch, target="interp"), settings=searching)
    judgement = tirproof.judge(sch.program, sch)
    assert (judgement.verdict, judgement.finding) == ("refuted", "wrong-schedule")
    assert "broken by step" in judgement.detail


def test_bad_sizes_are_errors():
    with pytest.raises(tirproof.InputError, match="`L`"):
        strategies.programs("matmul", sizes={"L": 3})
    with pytest.raises(tirproof.InputError, match="no program"):
        tirproof.SizedProgram("matmul", {"M": 3})
