"""Real TVM reads the programs and replays the traces that `tirproof apply` prints.

A sample of the cases is run, or with TIRPROOF_LONG_TESTS=1 every one.
"""

import importlib
import json
import os
from pathlib import Path

import pytest

tvm = pytest.importorskip("tvm")
tvm_ffi = pytest.importorskip("tvm_ffi")


def chosen_cases():
    folders = sorted(path.parent for path in Path("corpora/cases").glob("*/*/schedule.py"))
    right = [case for case in folders if json.loads((case / "case.json").read_text())["expect"] == "proved"]
    if os.environ.get("TIRPROOF_LONG_TESTS") == "1":
        return right
    # TVM takes many seconds to define its wmma intrinsics.
    quick = [case for case in right if "wmma" not in (case / "schedule.py").read_text()]
    quick = [case for case in quick if not case.name.endswith("v020")]
    return [case for number, case in enumerate(quick) if case.parent.name == "primitives" or number % 8 == 0]


@pytest.fixture
def apply(tirproof):
    def printed(*arguments):
        done = tirproof("apply", "--unchecked", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return printed


def outline(module):
    """Each function's blocks by name, and its loops by kind and constant extent."""
    found = []
    loops = (tvm.tirx.For, lambda loop: found.append((int(loop.kind), getattr(loop.extent, "value", None))))
    blocks = (tvm.s_tir.SBlock, lambda block: found.append(block.name_hint))
    for _, function in sorted(module.functions_items(), key=lambda item: item[0].name_hint):
        tvm_ffi.structural_walk(function.body, [loops, blocks])
    assert found
    return found


def replay_text(text, sch):
    names = {"tvm": tvm, "s_tir": tvm.s_tir, "T": tvm.script.tirx}
    exec(text, names)
    names["apply_trace"](sch)


def replay_json(text, sch):
    tvm.s_tir.Trace.apply_json_to_schedule(json.loads(text), sch)


def replayed_by_tvm(apply, program, *arguments):
    """What TVM makes of our trace, as text and as JSON."""
    before = tvm.script.from_source(apply(program))
    for form, replay in (("trace", replay_text), ("json", replay_json)):
        sch = tvm.s_tir.Schedule(before)
        replay(apply(program, *arguments, "--print", form), sch)
        yield sch.mod


@pytest.mark.parametrize("case", chosen_cases(), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_tvm_reads_our_program_and_replays_our_traces(apply, case):
    arguments = [case / "before.py", case / "schedule.py"]
    script = (case / "schedule.py").read_text()
    if "wmma" in script:
        importlib.import_module("tvm.s_tir.tensor_intrin.cuda")
    if (intrinsic := case / "intrinsic.py").exists():
        arguments += ["--intrinsic", intrinsic]
        forms = tvm.script.from_source(apply(intrinsic))
        name = intrinsic.read_text().split('"')[1]
        tvm.s_tir.TensorIntrin.register(name, forms["desc"], forms["impl"], override=True)
    ours = outline(tvm.script.from_source(apply(*arguments)))
    # TVM cannot replay these from its own text either.
    if "layout_rewrite_preproc" not in script:
        assert [outline(module) for module in replayed_by_tvm(apply, *arguments)] == [ours, ours]


def test_the_primitives_that_no_case_uses_give_the_program_of_tvm(apply, tmp_path):
    (tmp_path / "schedule.py").write_text("""
(last,) = sch.get_output_blocks(sch.get_sblock("root"))
i, j = sch.get_loops(last)
sch.split(j, sch.sample_partitioned_tile(j, n=2, partition_pos=1, innerpart_factor=8, decision=[3, 16]))
sch.unsafe_set_dtype("product", 0, "float64")
sch.annotate_buffer_access(last, 0, "read", lambda i, j: ((0, i + 1), j))
sch.unsafe_hide_buffer_access(last, "read", [1])
""")
    arguments = ["corpora/examples/matmul-bias-relu/program.py", tmp_path / "schedule.py"]
    ours = tvm.script.from_source(apply(*arguments))["dense"].script()
    assert [module["dense"].script() for module in replayed_by_tvm(apply, *arguments)] == [ours, ours]


def test_fresh_random_schedules_give_the_blocks_and_loops_of_tvm(apply, tirproof, tmp_path):
    for seed in range(1, 13):
        importlib.import_module("tvm_cases").write_case(tmp_path, "random", seed)
    # TVM's own result is sometimes wrong.
    cases = [
        it for it in tmp_path.iterdir() if not tirproof("prove", it / "before.py", it / "after.py").returncode
    ]
    assert len(cases) >= 8
    for case in cases:
        ours = tvm.script.from_source(apply(case / "before.py", case / "schedule.py"))
        assert outline(ours) == outline(tvm.script.from_source((case / "after.py").read_text())), case.name
