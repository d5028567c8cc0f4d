"""The package without TVM."""

import ast
import functools
import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tirproof
from tirproof import te

ROOT = Path(__file__).parents[2]
STRIPES = ROOT / "corpora/cases/course/mm-relu-stripes-of-8"
EPILOGUE = ROOT / "corpora/cases/reports/epilogue-relu-every-step"


@pytest.fixture(autouse=True)
def no_tvm(monkeypatch, without_tvm):
    monkeypatch.setenv("TIRPROOF_PYTHON", without_tvm["TIRPROOF_PYTHON"])


def mm_relu(rows=16):
    a = te.placeholder((rows, 12), "float32", name="A")
    b = te.placeholder((12, 8), "float32", name="B")
    k = te.reduce_axis((0, 12), "k")
    y = te.compute((rows, 8), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="Y")
    c = te.compute((rows, 8), lambda i, j: te.max(y[i, j], 0), name="C")
    return te.create_prim_func([a, b, c]).with_attr({"global_symbol": "mm_relu"})


def operands(rows=16):
    random = np.random.default_rng(0)
    return [random.integers(-4, 5, shape).astype("float32") for shape in [(rows, 12), (12, 8), (rows, 8)]]


@pytest.mark.parametrize("form", [Path, str, Path.read_text, tirproof.Program])
def test_programs_come_in_any_form(form):
    verdict = tirproof.prove(form(STRIPES / "before.py"), form(STRIPES / "after.py"))
    assert verdict
    assert (verdict.verdict, verdict.equivalence, verdict.subject, verdict.fault) == (
        "proved",
        "exact",
        "pair",
        None,
    )


def test_verdict_has_every_json_key_and_renders():
    with pytest.raises(AssertionError, match=r"refuted: out\[") as caught:
        tirproof.assert_equivalent(EPILOGUE / "before.py", EPILOGUE / "after.py")
    verdict = pickle.loads(pickle.dumps(caught.value)).verdict
    assert not verdict and verdict.verdict == "refuted"
    for key, value in json.loads(verdict.to_json()).items():
        assert getattr(verdict, key) == value
    assert verdict._repr_html_().startswith("<pre") and "refuted: out[" in verdict._repr_html_()


def test_schedule_file():
    verdict = tirproof.prove(STRIPES / "before.py", schedule=STRIPES / "schedule.py")
    assert (verdict.verdict, verdict.subject) == ("proved", "replay")
    wrong = ROOT / "corpora/cases/tvm-sweep/rfactor-bounds"
    assert tirproof.prove(wrong / "before.py", schedule=wrong / "schedule.py").verdict == "unknown"
    assert tirproof.prove(wrong / "before.py", schedule=wrong / "schedule.py", scheduler="tirproof")
    with pytest.raises(tirproof.InputError, match="cannot use TVM"):
        tirproof.prove(wrong / "before.py", schedule=wrong / "schedule.py", scheduler="tvm")


def test_bad_input():
    with pytest.raises(tirproof.InputError, match=r"absent\.py"):
        tirproof.prove("absent.py", STRIPES / "after.py")
    with pytest.raises(TypeError, match="after must be"):
        tirproof.prove(STRIPES / "before.py", 3)
    with pytest.raises(TypeError, match="no option `asume`"):
        tirproof.prove(STRIPES / "before.py", STRIPES / "after.py", asume="n < 3")
    program = mm_relu()
    with pytest.raises(tirproof.InputError, match="one object"):
        tirproof.assert_equivalent(program, program)


def test_the_teaching_example_line_by_line():
    program = mm_relu()
    sch = tirproof.Schedule(program)
    block = sch.get_block("Y", func_name="mm_relu")
    i, j, k = sch.get_loops(block)
    j0, j1 = sch.split(j, factors=[None, 4])
    sch.reorder(j0, k, j1)
    sch.reverse_compute_at(sch.get_block("C", "mm_relu"), j0)
    sch.decompose_reduction(block, k)
    sch.vectorize(j1)
    sch.parallel(i)
    assert sch.extent(j0) == 2
    assert tirproof.assert_equivalent(program, sch).equivalence == "exact"
    assert tirproof.prove(program, schedule=sch.trace)

    a, b, c = operands()
    library = tirproof.build(sch, target="llvm")
    library["mm_relu"](a, b, c)
    np.testing.assert_array_equal(c, np.maximum(a @ b, 0))
    assert library.time(a, b, c) > 0


def test_an_illegal_step_is_refused_or_else_never_built():
    sch = tirproof.Schedule(mm_relu())
    text = sch.mod.script()
    with pytest.raises(tirproof.NotProved, match="parallel is refused") as caught:
        sch.parallel(sch.get_loops("Y")[2])
    assert caught.value.verdict.fault == "race"
    assert sch.mod.script() == text

    sch = tirproof.Schedule(mm_relu(), checked=False)
    i, _, k = sch.get_loops("Y")
    sch.unroll(i)
    sch.parallel(k)
    assert tirproof.prove(sch).step == 2
    with pytest.raises(tirproof.NotProved):
        tirproof.build(sch)


def test_index_maps_samples_and_copies():
    sch = tirproof.Schedule(mm_relu())
    untouched = sch.copy()
    sch.transform_layout("Y", ("write", 0), lambda i, j: (j // 4, i, j % 4))
    i = sch.get_loops("Y")[0]
    sch.split(i, sch.sample_perfect_tile(i, n=2, decision=[8, 2]))
    assert "(2, 16, 4)" in sch.mod.script()
    assert untouched.mod.script() == mm_relu().script()
    with pytest.raises(tirproof.InputError, match="Y"):
        sch.get_block("Z")


def test_a_knowing_difference_from_tvm_warns():
    sch = tirproof.Schedule(EPILOGUE / "before.py")
    with pytest.warns(UserWarning, match="TVM"):
        sch.fuse_reduction_epilogue("project", "finish")


def test_stubs_name_every_primitive():
    stubs = ast.parse((ROOT / "python/tirproof/_primitives.pyi").read_text())
    declared = {node.name for node in ast.walk(stubs) if isinstance(node, ast.FunctionDef)} - {"_call"}
    assert declared == set(tirproof._core.Schedule.primitives())


def test_kernel_takes_symbolic_sizes_and_any_input_layout():
    kernel = tirproof.build(mm_relu(te.var("n")))
    for rows in (1, 37):
        a, b, c = operands(rows)
        kernel(np.asfortranarray(a), b, c)
        np.testing.assert_array_equal(c, np.maximum(a @ b, 0))


def test_kernel_refuses_arrays_that_do_not_fit():
    kernel = tirproof.build(mm_relu())
    a, b, c = operands()
    for arguments, cause in [
        ((a, b), "given 2 arguments"),
        ((a.astype("float64"), b, c), "A must be float32"),
        ((a[:8], b, c), r"of shape \(16, 12\)"),
        ((a, b, np.asfortranarray(c)), "C is written"),
        ((a, c[:12], c), "may not overlap B"),
    ]:
        with pytest.raises(tirproof.InputError, match=cause):
            kernel(*arguments)


def test_other_threads_run_during_a_proof():
    model = ROOT / "corpora/cases/models/transformer-prefill-dlight-gpu"
    before, after = (tirproof._program.module_of(model / name, name) for name in ("before.py", "after.py"))
    prover, options = tirproof._core.Prover(), tirproof._options.native({})
    started, finished = threading.Event(), threading.Event()

    def work():
        started.set()
        prover.prove_modules(before, after, options)
        finished.set()

    # With so long an interval, this thread gets the GIL back only when the other gives it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        started.wait()
        assert not finished.is_set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)


def test_proofs_on_many_threads():
    pairs = [(case / "before.py", case / "after.py") for case in [STRIPES, EPILOGUE] * 4]
    with ThreadPoolExecutor(4) as pool:
        assert [each.verdict for each in pool.map(lambda pair: tirproof.prove(*pair), pairs)] == [
            "proved",
            "refuted",
        ] * 4


def test_import_needs_no_tvm_and_the_command_runs():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    script = "import sys, tirproof; assert 'tvm' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    command = [sys.executable, "-m", "tirproof", "prove", EPILOGUE / "before.py", EPILOGUE / "after.py"]
    assert subprocess.run(command, env=environment, capture_output=True).returncode == 1


def test_text_that_is_no_utf8_loses_no_verdict_or_error(tmp_path):
    path = tmp_path / os.fsdecode(b"gr\xf6\xdfe.py")
    text = (EPILOGUE / "after.py").read_bytes().replace(b"\n", b"  # gr\xf6\xdfe\n")
    path.write_bytes(text)
    assert r"# gr\xF6\xDFe" in str(tirproof.prove(EPILOGUE / "before.py", path))
    path.write_bytes(text.replace(b"in T.grid", b"in in"))
    with pytest.raises(tirproof.InputError, match="gr\ufffd\ufffde"):
        tirproof.Program(path)


@pytest.mark.parametrize("grow", [lambda x: x + x, lambda x: x + 1, lambda x: -x, lambda x: x << 1, te.exp])
def test_expression_past_the_limits_is_an_error(grow):
    value = te.placeholder(4, "float32" if grow is te.exp else "int32")[0]
    with pytest.raises(tirproof.InputError, match="past the limit"):
        functools.reduce(lambda last, _: grow(last), range(100_000), value)


def test_endless_chains_and_arguments_are_errors():
    with pytest.raises(tirproof.InputError, match="past the limit"):
        functools.reduce(lambda last, _: te.compute(4, lambda i: last[i]), range(100_000), te.placeholder(4))
    ring = []
    ring.append(ring)
    with pytest.raises(tirproof.InputError, match="past the limit"):
        tirproof.Schedule(mm_relu()).annotate("Y", "note", ring)


def python(script):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)


def test_python_ends_cleanly_under_proving_threads():
    done = python(f"""
import threading, tirproof
began = threading.Semaphore(0)
def work():
    while tirproof.prove({str(STRIPES / "before.py")!r}, schedule={str(STRIPES / "schedule.py")!r}):
        began.release()
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
    began.acquire()
""")
    assert (done.returncode, done.stderr) == (0, "")


def test_ctrl_c_leaves_a_long_call_and_the_package_goes_on(tmp_path):
    # This TVM presses Ctrl-C, and never answers.
    (tmp_path / "python").write_text("#!/bin/sh\nkill -s INT $PPID\nexec sleep 1000\n")
    (tmp_path / "python").chmod(0o755)
    done = python(f"""
import os, signal, tirproof
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["TIRPROOF_PYTHON"] = {str(tmp_path / "python")!r}
before, trace = {str(STRIPES / "before.py")!r}, {str(STRIPES / "schedule.py")!r}
try:
    tirproof.prove(before, schedule=trace, scheduler="tvm")
except KeyboardInterrupt:
    print(tirproof.prove(before, schedule=trace, scheduler="tirproof").verdict)
""")
    assert (done.returncode, done.stdout) == (0, "proved\n")
