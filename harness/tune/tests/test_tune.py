"""`tune` writes proved schedules that the other commands take. No test here depends on a kernel's speed."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

HEAD = "@T.prim_func(s_tir=True)\n"

# Columns are reduced, in float64.
COLUMN_NORM = f"""{HEAD}def main(X: T.Buffer((19, 1, 45), "float64"), Y: T.Buffer((19, 1, 45), "float64")):
    a = T.sblock_alloc_buffer((1, 45), "float64")
    for k, u, j in T.grid(19, 1, 45):
        with T.sblock("p"):
            vk, vu, vj = T.axis.remap("RSS", [k, u, j])
            with T.init():
                a[vu, vj] = T.float64(1)
            a[vu, vj] = a[vu, vj] + X[vk, vu, vj] * X[vk, vu, vj]
    for i, u, j in T.grid(19, 1, 45):
        with T.sblock("p"):
            vi, vu, vj = T.axis.remap("SSS", [i, u, j])
            Y[vi, vu, vj] = X[vi, vu, vj] / a[vu, vj]
"""
# Two results from one block, as TVM's layer norm has them, over a symbolic number of rows.
MOMENTS = f"""{HEAD}def main(x: T.handle, y: T.handle):
    n = T.int64()
    X = T.match_buffer(x, (n, 101))
    Y = T.match_buffer(y, (n,))
    a = T.sblock_alloc_buffer((n,))
    b = T.sblock_alloc_buffer((n,))
    for i, k in T.grid(n, 101):
        with T.sblock("lambda"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                a[vi] = T.float32(0)
                b[vi] = T.float32(0)
            next_a: T.let[T.float32] = a[vi] + X[vi, vk]
            next_b: T.let[T.float32] = b[vi] + X[vi, vk] * X[vi, vk]
            a[vi] = next_a
            b[vi] = next_b
    for i in range(n):
        with T.sblock("sch"):
            vi = T.axis.spatial(n, i)
            Y[vi] = b[vi] - a[vi] * a[vi]
"""
# Fused by hand, with a triangular loop.
FUSED = f"""{HEAD}def main(X: T.Buffer((70, 70)), Y: T.Buffer((70, 70))):
    top = T.sblock_alloc_buffer((70,))
    for i in range(70):
        for j in range(70):
            with T.sblock("clear"):
                vi, vj = T.axis.remap("SS", [i, j])
                Y[vi, vj] = T.float32(0)
        for k in range(70):
            with T.sblock("top"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    top[vi] = T.float32(-100)
                top[vi] = T.max(top[vi], X[vi, vk])
        for j in range(i + 1):
            with T.sblock("lower"):
                vi = T.axis.spatial(70, i)
                vj = T.axis.spatial(70, j)
                Y[vi, vj] = X[vi, vj] - top[vi]
"""
SPACE = """
i, j = sch.get_loops("add")
rows = sch.split(i, sch.sample_perfect_tile(i, n=2, max_innermost_factor=4))
width = sch.sample_categorical([4, 8, 16], [0.5, 0.5, 0])
sch.vectorize(sch.split(j, [None, width])[1])
"""
COPY = f"""{HEAD}def main(X: T.Buffer((8,)), Y: T.Buffer((8,))):
    for i in range(8):
        with T.sblock("copy"):
            vi = T.axis.spatial(8, i)
            Y[vi] = X[vi]
"""
INTRINSIC = f"""
{HEAD}def copy_{{name}}(X: T.Buffer((1,), offset_factor=1), Y: T.Buffer((1,), offset_factor=1)):
    for i in range(1):
        Y[i] = X[i]

{HEAD}def call_{{name}}(X: T.Buffer((1,), offset_factor=1), Y: T.Buffer((1,), offset_factor=1)):
    T.call_extern("void", "{{name}}", X.access_ptr("r"), Y.access_ptr("w"))

TensorIntrin.register("{{name}}", copy_{{name}}, call_{{name}})
"""
# Half of its samples race.
RISKY_SPACE = """
loops = sch.get_loops(sch.get_child_blocks(sch.get_sblock("root"))[0])
sch.parallel(loops[sch.get(sch.sample_categorical([0, 2], [0.5, 0.5]))])
"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def records(done):
    assert done.returncode == 0, done.stderr
    *trials, result = map(json.loads, done.stdout.splitlines())
    return trials, result


def search(tirproof, *arguments, trials=4):
    return records(tirproof("tune", *arguments, "--seconds", 300, "--trials", trials, "--json"))


@pytest.mark.parametrize(
    ("program", "flags", "steps"),
    [
        ("softmax", ["--shape", "37x203"], ["rfactor", "merge", "vectorize"]),
        ("layer_norm", ["--shape", "128x256", "--threads", 2], ["compute_inline", "rfactor", "parallel"]),
        ("blur", ["--shape", "67x131"], ["compute_at", "vectorize"]),
        ("transpose", ["--shape", "131x67"], ["cache_read", "vectorize"]),
        ("max_pool", [], ["unroll", "vectorize"]),
        ("add", ["--shape", "101x3"], ["fuse", "vectorize"]),
        ("softmax", ["--shape", "1x1"], []),
        (COLUMN_NORM, [], ["vectorize"]),
        (FUSED, ["--threads", 2], ["rfactor", "vectorize", "parallel"]),
        (MOMENTS, ["--size", "n=21"], ["rfactor", "vectorize"]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_the_guess_is_proved_and_computes_the_same(tirproof, without_tvm, tmp_path, program, flags, steps):
    program = written(tmp_path, "program.py", program) if "\n" in program else program
    schedule = tmp_path / "schedule.py"
    done = tirproof("tune", program, *flags, "--seconds", 0, "-o", schedule)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(f"sch.{step}(" in schedule.read_text() for step in steps)
    shape = flags[:2] if "--shape" in flags else []
    sizes = flags[:2] if "--size" in flags else shape
    proof = tirproof("prove", program, *shape, "--schedule", schedule, env=without_tvm)
    assert proof.stdout.startswith("proved"), proof.stdout

    tirproof("run", program, *sizes, "--target", "interp", "--outputs", tmp_path / "plain")
    tirproof("run", program, *sizes, "--schedule", schedule, "--outputs", tmp_path / "tuned")
    (result,) = (tmp_path / "plain").glob("*.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "tuned" / result.name), np.load(result), rtol=1e-4, atol=1e-5
    )


def test_a_schedule_that_tvm_would_get_wrong_says_so(tirproof, without_tvm, tmp_path):
    program = written(tmp_path, "program.py", MOMENTS.replace("T.let[T.float32]", "T.float32"))
    done = tirproof("tune", program, "--size", "n=21", "--seconds", 0, "-o", tmp_path / "s.py")
    flags = re.findall("`prove` needs (.*)", done.stderr)[0]
    assert flags in (tmp_path / "s.py").read_text()
    prove = ["prove", program, "--schedule", tmp_path / "s.py"]
    assert tirproof(*prove, env=without_tvm).stdout.startswith("unknown")
    assert tirproof(*prove, *flags.split()).stdout.startswith("proved")


def test_names_decide_nothing(tirproof, tmp_path):
    text = Path("corpora/workloads/softmax/program.py").read_text()
    names = {
        "softmax": "matmul",
        '"max"': '"q"',
        '"exp"': '"r"',
        '"sum"': '"s"',
        '"scale"': '"t"',
        "total": "W",
    }
    renamed = re.sub("|".join(names), lambda found: names[found[0]], text)

    def steps(program):
        return re.findall(r"sch\.\w+|\[None, \d+\]", tirproof("tune", program, "--seconds", 0).stdout)

    assert steps(written(tmp_path, "renamed.py", renamed)) == steps("softmax") != []


def test_exact_keeps_the_order_of_sums(tirproof):
    _, result = records(tirproof("tune", "softmax", "--exact", "--seconds", 0, "--json"))
    assert result["equivalence"] == "exact" and "sch.vectorize" in result["schedule"]


def test_the_result_lists_what_its_proof_assumes(tirproof, tmp_path):
    program = written(tmp_path, "program.py", MOMENTS)
    _, result = records(tirproof("tune", program, "--size=n=9", "--assume=n <= 50", "--seconds=0", "--json"))
    assert "n <= 50" in result["assumptions"] and "# Assuming: n <= 50" in result["schedule"]


def test_a_step_that_races_is_left_out(tirproof, without_tvm, tmp_path):
    done = tirproof("tune", "stencil", "--threads", 2, "--seconds", 0, "-o", tmp_path / "s.py")
    assert done.returncode == 0 and "in two iterations of the vectorized loop j" in done.stderr
    assert "sch." not in (tmp_path / "s.py").read_text()
    assert tirproof("prove", "stencil", "--schedule", tmp_path / "s.py", env=without_tvm).returncode == 0


def test_a_search_resumes_from_its_log(tirproof, tmp_path):
    task = ["transpose", "--shape", "32x48", "-o", tmp_path / "s.py"]
    trials, result = search(tirproof, *task)
    assert [(each["trial"], each["outcome"]) for each in trials] == [(n, "timed") for n in (1, 2, 3, 4)]
    assert result["seconds"] <= result["guess_seconds"]
    assert result["schedule"] == (tmp_path / "s.py").read_text()

    log = tmp_path / "s.tune.jsonl"
    first = [json.loads(line) for line in log.read_text().splitlines()]
    log.write_text(log.read_text() + '{"format":1,"task":"cut sh')
    trials, result = search(tirproof, *task, trials=6)
    assert result["resumed"] == 4 and trials[0]["trial"] == 5
    second = [json.loads(line) for line in log.read_text().splitlines()][4:]
    assert second[0]["script"] == min(first, key=lambda each: each["seconds"])["script"]
    assert not {each["script"] for each in second[4:]} & {each["script"] for each in first}

    _, other = search(tirproof, "add", "-o", tmp_path / "s.py", trials=1)
    assert other["resumed"] == 0 and len(log.read_text().splitlines()) == 11


def test_a_users_space_is_searched_within_its_limits(tirproof, tmp_path):
    space = tmp_path / "my space.py"
    space.write_bytes(b"\xef\xbb\xbf" + SPACE.replace("\n", "\r\n").encode())
    trials, result = search(tirproof, "add", "--shape", "8x16", "--space", space, trials=100)
    # The inner rows are 1, 2 or 4, and the width is 4 or 8.
    assert [each["outcome"] for each in trials] == ["timed"] * 6
    assert len(re.findall(r"sch\.sample_\w+\(.*decision=", result["schedule"])) == 2


def test_an_unproved_candidate_is_never_timed(tirproof, tmp_path):
    space = written(tmp_path, "space.py", RISKY_SPACE)
    trials, result = search(tirproof, "matmul", "--shape", "4x4x4", "--space", space, trials=100)
    (unproved,) = [each for each in trials if each["outcome"] == "unproved"]
    assert unproved["note"].startswith("refuted") and "seconds" not in unproved
    assert "sch.parallel(i)" in result["schedule"]


def test_the_search_outlives_candidates_that_crash_hang_or_lie(tirproof, tmp_path):
    bodies = {"honest": "y[0] = x[0]", "lying": "y[0] = 7", "crashing": "abort()", "hanging": "pause()"}
    functions = [f"void {name}(float* x, float* y) {{ {body}; }}" for name, body in bodies.items()]
    source = written(
        tmp_path, "calls.c", "\n".join(["#include <stdlib.h>", "#include <unistd.h>", *functions])
    )
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / "calls.so"], check=True)
    intrinsics = "".join(INTRINSIC.format(name=name) for name in bodies)
    space = f"""
tile = sch.split(sch.get_loops("copy")[0], [None, 1])[1]
sch.tensorize(tile, {list(bodies)}[sch.get(sch.sample_categorical([0, 1, 2, 3], [0.25] * 4))])
"""
    trials, result = search(
        tirproof,
        written(tmp_path, "program.py", COPY),
        *("--space", written(tmp_path, "space.py", space)),
        *("--intrinsic", written(tmp_path, "intrinsics.py", intrinsics)),
        *("--library", tmp_path / "calls.so"),
        *("--seed", 5),  # It starts with the honest one, whose time limits the others'.
    )
    assert sorted(each["outcome"] for each in trials) == ["failed", "timed", "timed out", "wrong"]
    assert "honest" in result["schedule"] and result["seconds"] > 0
    assert "is proved, but gives wrong results: Y[0] is 7" in result["warnings"][0]


def test_ctrl_c_keeps_the_best_so_far(tirproof, without_tvm, tmp_path):
    command = [
        os.environ["TIRPROOF"],
        "tune",
        "transpose",
        "--seconds=300",
        "--json",
        "-o",
        tmp_path / "s.py",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as running:
        assert json.loads(running.stdout.readline())["outcome"] == "timed"
        os.killpg(running.pid, signal.SIGINT)
        assert json.loads(running.stdout.readlines()[-1])["schedule"] == (tmp_path / "s.py").read_text()
    assert running.returncode == -signal.SIGINT
    assert tirproof("prove", "transpose", "--schedule", tmp_path / "s.py", env=without_tvm).returncode == 0


def test_with_no_time_to_run_the_guess_is_the_result(tirproof):
    _, result = records(tirproof("tune", "softmax", "--seconds", 0.001, "--json"))
    assert result["warnings"] == ["the time ran out before any candidate was timed"]
    assert "seconds" not in result and "sch.vectorize" in result["schedule"]


def test_bad_input_is_named_and_loses_nothing(tirproof, tmp_path):
    program = written(tmp_path, "program.py", MOMENTS)
    notes = written(tmp_path, "notes.txt", "mine\n")
    broken = written(tmp_path, "broken.py", 'sch.get_loops("nothing")\n')
    for arguments, cause in [
        ([program], "the size `n` needs a value"),
        ([program, "--size", "m=3"], "has no size `m`"),
        ([program, "--size", "n=3", "-o", program], str(program)),
        ([program, "--size", "n=3", "--log", program], str(program)),
        (["add", "--log", notes], "is no log of `tune`"),
        (["add", "--log", notes, "-o", notes], "both the schedule and the log"),
        (["add", "--space", broken], "broken.py:1"),
        (["add", "--seconds", "-1"], "0 or more"),
        (["add", "--threads", "-1"], "--threads"),
        (["add", "--arch", "no-such-cpu"], "no-such-cpu"),
    ]:
        done = tirproof("tune", *arguments)
        assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert (program.read_text(), notes.read_text()) == (MOMENTS, "mine\n")


def test_python_gives_a_schedule_to_go_on_with():
    import tirproof

    def space(sch):
        i, _ = sch.get_loops("add")
        sch.split(i, sch.sample_perfect_tile(i, n=2, max_innermost_factor=2))

    seen = []
    tuned = tirproof.tune("add", shape=(4, 8), space=space, seconds=300, on_trial=seen.append)
    assert seen == list(tuned.trials) and list(tuned.to_pandas()["outcome"]) == ["timed", "timed"]
    assert tuned.schedule.prove() and "i_1" in tuned.schedule.mod.script()

    guess = tirproof.tune(tirproof.Program(MOMENTS), sizes={"n": 5}, seconds=0)
    x, y = np.arange(303, dtype="float32").reshape(3, 101) % 5, np.zeros(3, "float32")
    tirproof.build(guess.schedule)(x, y)
    np.testing.assert_array_equal(y, (x * x).sum(1) - x.sum(1) ** 2)
