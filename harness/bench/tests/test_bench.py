"""What `bench` keeps, and what it refuses to run."""

import fcntl
import json
import os
import signal
import subprocess

import pytest

BRIEF = ["--quick", "--cpu-time", "--repetitions", "1", "--no-ceilings"]
PROGRAM = """@T.prim_func(s_tir=True)
def {name}(A: T.Buffer(("n",)), B: T.Buffer(("n",))):
    n = T.int32()
    for i in range({extent}):
        B[i] = A[{index}]
"""


def program(folder, name="copy", extent="n", index="i"):
    (folder / f"{name}.py").write_text(PROGRAM.format(name=name, extent=extent, index=index))
    return folder / f"{name}.py"


def kernels(done):
    return [line for line in map(json.loads, done.stdout.splitlines()) if "variant" in line]


def test_an_interrupted_run_is_kept_and_known_to_be_unfinished(tirproof, tmp_path):
    (tmp_path / "scratch").mkdir()
    shapes = [word for rows in range(1, 200) for word in ("--shape", f"{rows}x64")]
    command = [os.environ["TIRPROOF"], "bench", "add", *shapes, "--filter", "/eigen$", "--cpu-time", "--json"]
    with subprocess.Popen(
        [*command, "--out", tmp_path / "out"],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stdout if b'"variant"' in line)
        process.send_signal(signal.SIGINT)
    done = tirproof("report", tmp_path / "out", "--strict")
    assert done.returncode == 1 and "1x64" in done.stdout and "of its 199 shapes" in done.stdout
    assert not os.listdir(tmp_path / "scratch")


def test_runs_add_to_a_folder_and_merge(tirproof, tmp_path):
    # Google Benchmark's own settings have no say.
    settings = ["REPORT_AGGREGATES_ONLY", "DISPLAY_AGGREGATES_ONLY", "LIST_TESTS"]
    env = (
        os.environ
        | {f"BENCHMARK_{name}": "true" for name in settings}
        | {"BENCHMARK_OUT": str(tmp_path / "log")}
    )
    for name in ("first", "second", "first"):
        done = tirproof(
            "bench", program(tmp_path, name), "--size", "n=8", *BRIEF, "--out", tmp_path / "out", env=env
        )
        assert done.returncode == 0, done.stderr
    done = tirproof("report", tmp_path / "out", "--strict")
    assert (done.returncode, done.stdout.count("first on cpu"), done.stdout.count("second on cpu")) == (
        0,
        1,
        1,
    )
    assert not (tmp_path / "log").exists()
    kept = [json.loads(file.read_text().splitlines()[-1]) for file in sorted((tmp_path / "out").iterdir())]
    assert [(line["workload"], len(line["samples"])) for line in kept] == [
        ("first", 1),
        ("first", 1),
        ("second", 1),
    ]


@pytest.mark.parametrize(
    ("why", "words"),
    [("locked", "another bench"), ("foreign", "another --out"), ("unwritable", "cannot write")],
)
def test_a_bad_folder_is_refused_before_the_work(tirproof, tmp_path, why, words):
    results = tmp_path / "bench-cpu.jsonl"
    results.write_text("my notes\n")
    with open(results) as held:
        if why == "locked":
            fcntl.flock(held, fcntl.LOCK_EX)
        done = tirproof(
            "bench", "add", *BRIEF, "--json", "--out", results / "below" if why == "unwritable" else tmp_path
        )
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
    assert results.read_text() == "my notes\n"


def test_sizes_that_break_an_assumption_are_refused(tirproof, tmp_path):
    after = program(tmp_path, "rounded", extent="(n + 3) // 4 * 4")
    command = ["bench", program(tmp_path), "--after", after, "--assume", "n % 4 == 0", *BRIEF, "--json"]
    done = tirproof(*command, "--size", "n=5")
    assert (done.returncode, done.stdout) == (2, "") and "n % 4 == 0" in done.stderr
    assert [line.get("verdict") for line in kernels(tirproof(*command, "--size", "n=8"))] == [None, "proved"]


def test_an_unchanged_program_is_still_examined(tirproof, tmp_path):
    faulty = program(tmp_path, index="i + 100000000")
    done = tirproof("bench", faulty, "--after", faulty, "--size", "n=8", *BRIEF, "--json")
    assert done.returncode == 1, done.stderr
    assert [(line["verdict"], line["seconds"]) for line in kernels(done)] == [("refuted", None)] * 2
