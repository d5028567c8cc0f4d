"""The contract of `prove`, `apply`, `run` and `emit`: output, keys and exit status."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

CASES = Path(__file__).parents[3] / "corpora/cases"
STRIPES = CASES / "course/mm-relu-stripes-of-8"
CARRIED = CASES / "course/carried-dependence-broken"
EPILOGUE = CASES / "reports/epilogue-relu-every-step"

SCALE = """
@T.prim_func
def {name}(a: T.handle, b: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n, 3), "float32")
    B = T.match_buffer(b, (n, 3), "float32")
    for {loops}:
        B[i, j] = A[i, j] * {factor}
"""


def scale(name="scale", loops="i, j in T.grid(n, 3)", factor="2.0"):
    return SCALE.format(name=name, loops=loops, factor=factor)


def module(*functions):
    return "@I.ir_module\nclass Module:" + "".join(f.replace("\n", "\n    ") for f in functions)


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_proved_pair(tirproof):
    done = tirproof("prove", STRIPES / "before.py", STRIPES / "after.py", "--json")
    keys = json.loads(done.stdout)
    assert done.returncode == 0
    assert (keys["format"], keys["verdict"], keys["equivalence"], keys["subject"]) == (
        1,
        "proved",
        "exact",
        "pair",
    )
    assert [function["verdict"] for function in keys["functions"]] == ["proved"]
    assert any("alias" in line or "overlap" in line for line in keys["assumptions"])


def test_refutation_shows_the_element_both_values_and_both_lines(tirproof):
    done = tirproof("prove", EPILOGUE / "before.py", EPILOGUE / "after.py")
    assert done.returncode == 1
    assert re.match(
        r"refuted: out\[\d, \d\] is \S+ before and \S+ after\n  after.py:19 .*\n  before.py:25 ", done.stdout
    )
    assert "\x1b" not in done.stdout
    keys = json.loads(tirproof("prove", EPILOGUE / "before.py", EPILOGUE / "after.py", "--json").stdout)
    assert (keys["fault"], keys["in"], keys["counterexample"]["buffer"]) == ("value", "after", "out")
    assert keys["counterexample"]["before"] != keys["counterexample"]["after"]


def test_step_that_broke_the_schedule_is_named(tirproof, file):
    schedule = file(
        "schedule.py",
        'y, x = sch.get_loops("relax")\nx0, x1 = sch.split(x, [None, 4])\n'
        "sch.reorder(x0, y)\nsch.unroll(x1)\n",
    )
    keys = json.loads(
        tirproof(
            "prove", CARRIED / "before.py", "--schedule", schedule, "--scheduler", "tirproof", "--json"
        ).stdout
    )
    assert (keys["verdict"], keys["subject"], keys["step"], keys["step_line"]) == ("refuted", "replay", 2, 3)
    assert re.search(r"^\+ +for x_0, y, x_1", keys["step_diff"], re.M)


def test_step_that_a_later_one_undoes_is_not_blamed(tirproof, file):
    schedule = file(
        "schedule.py",
        'y, x = sch.get_loops("relax")\nsch.reorder(x, y)\n'
        "sch.reorder(y, x)\nsch.unroll(x)\nsch.parallel(y)\n",
    )
    keys = json.loads(
        tirproof(
            "prove", CARRIED / "before.py", "--schedule", schedule, "--scheduler", "tirproof", "--json"
        ).stdout
    )
    assert (keys["fault"], keys["step"]) == ("race", 4)


def test_module_reports_every_function_and_the_worst_status(tirproof, file):
    swapped = "j, i in T.grid(3, n)"
    before = file("before.py", module(scale("same"), scale("right"), scale("wrong"), scale("gone")))
    after = file("after.py", module(scale("wrong", factor="3.0"), scale("right", swapped), scale("same")))
    done = tirproof("prove", before, after, "--json")
    found = {
        each["name"]: (each["verdict"], each["unchanged"]) for each in json.loads(done.stdout)["functions"]
    }
    assert done.returncode == 1
    assert found == {
        "same": ("proved", True),
        "right": ("proved", False),
        "wrong": ("refuted", False),
        "gone": ("unknown", False),
    }
    assert tirproof("prove", before, after, "--function", "right").returncode == 0
    assert (
        "4 functions: 1 proved, 1 unchanged, 1 refuted, 1 unknown" in tirproof("prove", before, after).stdout
    )


def test_nothing_changed_is_a_warning(tirproof):
    assert (
        "warning: nothing changed" in tirproof("prove", STRIPES / "before.py", STRIPES / "before.py").stdout
    )


def test_layout_of_a_parameter(tirproof, file):
    before = file("before.py", scale())
    after = file("after.py", scale().replace("(a, (n, 3)", "(a, (3, n)").replace("A[i, j]", "A[j, i]"))
    assert tirproof("prove", before, after, "--layout", "A=lambda i, j: (j, i)").returncode == 0
    assert tirproof("prove", before, after).returncode != 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--assume", "m < 4"], "the names are: n, A, B"),
        (["--assume", "n < 4", "--assume", "n > 8"], "contradict"),
        (["--layout", "C=lambda i: i"], "`C`, which is no parameter"),
        (["--layout", "lambda i: i"], "must be NAME=MAP"),
        (["--function", "other"], "the functions are: scale"),
        (["--timeout", "0"], "--timeout must be above 0"),
        (["--schedule", "x.py"], "either AFTER or --schedule"),
        (["--scheduler", "tvm"], "--scheduler goes with --schedule"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_bad_options(tirproof, file, flags, cause):
    done = tirproof("prove", file("a.py", scale()), file("b.py", scale(loops="j, i in T.grid(3, n)")), *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_broken_and_missing_files(tirproof, file):
    broken = file("broken.py", scale().replace("A[i, j] *", "Z[i, j] *"))
    done = tirproof("prove", broken, broken)
    assert done.returncode == 2
    assert re.search(r"broken.py:8:19: .*`Z`.*\n.*B\[i, j\] = Z.*\n +\^", done.stderr)
    done = tirproof("prove", "absent.py", broken)
    assert done.returncode == 2
    assert "absent.py" in done.stderr


@pytest.mark.parametrize(
    ("script", "way_out"),
    [
        ('sch.get_block("prodcut")', "rectify"),
        ("sch.tile()", "split"),
        ('sch.compute_at("rectify", sch.get_loops("product")[0])', "reverse_compute_at"),
    ],
)
def test_schedule_errors_show_the_way_out(tirproof, file, script, way_out):
    done = tirproof("apply", STRIPES / "before.py", file("schedule.py", script + "\n"))
    assert done.returncode == 2
    assert "schedule.py:1:" in done.stderr
    assert way_out in done.stderr


def test_apply_prints_only_what_is_proved(tirproof, file):
    printed = file("printed.py", tirproof("apply", STRIPES / "before.py", STRIPES / "schedule.py").stdout)
    assert tirproof("prove", printed, STRIPES / "after.py").returncode == 0
    kept = file("kept.py", "precious")
    refused = tirproof("apply", CARRIED / "before.py", CARRIED / "schedule.py", "-o", kept)
    assert (refused.returncode, refused.stdout, kept.read_text()) == (1, "", "precious")
    assert (
        "for x, y in"
        in tirproof("apply", CARRIED / "before.py", CARRIED / "schedule.py", "--unchecked").stdout
    )


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_run_reads_and_writes_npy(tirproof, file, tmp_path, target):
    a = np.asfortranarray(np.arange(15, dtype="float32").reshape(5, 3))
    np.save(tmp_path / "A.npy", a)
    done = tirproof(
        "run", file("p.py", scale()), "--target", target, "--inputs", tmp_path, "--outputs", tmp_path / "out"
    )
    assert done.returncode == 0, done.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["B.npy"]
    np.testing.assert_array_equal(np.load(tmp_path / "out/B.npy"), 2 * a)


def test_run_noise_depends_on_the_seed_alone(tirproof, file):
    program = file("p.py", scale())
    outputs = [
        tirproof("run", program, "--size", "n=7", "--target", target, "--seed", seed).stdout
        for target, seed in [("cpu", 1), ("interp", 1), ("cpu", 2)]
    ]
    assert outputs[0].startswith("B: float32[7, 3]")
    assert outputs[0] == outputs[1] != outputs[2]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "n=37"),
        (["--size", "m=2"], "its sizes are: n"),
        (["--size", "n=0"], "from 1"),
        (["--size", "n=99999999999"], ""),
    ],
)
def test_run_needs_sensible_sizes(tirproof, file, flags, cause):
    done = tirproof("run", file("p.py", scale()), *flags)
    assert done.returncode == 2
    assert cause in done.stderr


def test_run_refuses_an_input_that_does_not_fit(tirproof, file, tmp_path):
    np.save(tmp_path / "A.npy", np.zeros((5, 4), "float32"))
    done = tirproof("run", file("p.py", scale()), "--inputs", tmp_path)
    assert done.returncode == 2
    assert "A must be float32 of shape (5, 3), but is float32 of shape (5, 4)" in done.stderr


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_run_reports_an_access_out_of_bounds(tirproof, file, target):
    program = file("p.py", scale().replace("B[i, j] =", "B[i + 1000000, j] ="))
    done = tirproof("run", program, "--size", "n=2", "--target", target)
    assert done.returncode == 1
    assert "B[1000000, 0]" in done.stdout + done.stderr


def test_run_survives_a_wild_index_from_data(tirproof, file, tmp_path):
    program = file(
        "p.py",
        '@T.prim_func\ndef f(ids: T.Buffer((4,), "int64"), B: T.Buffer((8,), "int32")):\n'
        "    for i in range(4):\n        B[ids[i]] = i\n",
    )
    assert tirproof("run", program).returncode == 0
    np.save(tmp_path / "ids.npy", np.array([0, 1, 1 << 44, 2]))
    done = tirproof("run", program, "--inputs", tmp_path)
    assert done.returncode == 1
    assert "is outside its shape" in done.stdout


def test_emit_writes_an_object_and_its_header(tirproof, tmp_path):
    arguments = ["emit", STRIPES / "before.py", "--schedule", STRIPES / "schedule.py", "--as"]
    assert "define " in tirproof(*arguments, "llvm").stdout
    assert tirproof(*arguments, "object").returncode == 2
    assert tirproof(*arguments, "object", "-o", tmp_path / "k.o").returncode == 0
    assert (tmp_path / "k.o").read_bytes().startswith(b"\x7fELF")
    assert "mm_relu(" in (tmp_path / "k.h").read_text()


def test_every_command_has_an_example(tirproof):
    commands = re.findall(r"^  ([a-z]+)  ", tirproof("--help").stdout, re.M)
    assert set(commands) >= {
        "prove",
        "check",
        "deps",
        "apply",
        "audit",
        "fuse",
        "run",
        "emit",
        "sweep",
        "replay",
        "bench",
        "report",
    }
    for command in commands:
        assert f"Example: tirproof {command} " in " ".join(tirproof(command, "--help").stdout.split())
    assert tirproof("prvoe").returncode == 2


def test_paths_with_spaces_and_accents(tirproof, tmp_path):
    folder = shutil.copytree(EPILOGUE, tmp_path / "mes cas é")
    keys = json.loads(tirproof("prove", folder / "before.py", folder / "after.py", "--json").stdout)
    assert keys["counterexample"]["instances"][0]["file"] == str(folder / "after.py")


def test_repro_replaces_only_its_own_unchanged_files(tirproof, tmp_path):
    arguments = ["prove", EPILOGUE / "before.py", EPILOGUE / "after.py", "--repro", tmp_path]
    assert [tirproof(*arguments).returncode for _ in range(2)] == [1, 1]
    own = tirproof("prove", tmp_path / "before.py", tmp_path / "after.py", "--repro", tmp_path)
    assert (own.returncode, "an input of this command" in own.stderr) == (2, True)
    (tmp_path / "repro.py").write_text("# my notes")
    assert tirproof(*arguments).returncode == 2
    assert (tmp_path / "repro.py").read_text() == "# my notes"


def test_deps_stops_when_its_time_is_up(tirproof, file):
    stores = "".join(f"    A[{i}] = A[{i}] * T.float32(2)\n" for i in range(30_000))
    program = file("p.py", f'@T.prim_func\ndef f(A: T.Buffer((30000,), "float32")):\n{stores}')
    done = tirproof("deps", program, "--timeout", "0.5")
    assert (done.returncode, done.stdout) == (3, "unknown: the time ran out\n")


@pytest.mark.parametrize("command", ["prove", "check", "run"])
def test_barriers_are_assumed_only_on_request(tirproof, command):
    case = CASES / "lowered/step-barriers-inserted"
    arguments = {"prove": [case / "after.py"], "check": [], "run": ["--target", "interp"]}[command]
    assert tirproof(command, *arguments, case / "before.py").returncode == 1
    assert tirproof(command, *arguments, case / "before.py", "--assume-barriers").returncode == 0
