"""What all commands share: workloads at a shape, `-o`, `--json`, `--jobs`, lists and completion."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
OURS = ["--scheduler", "tirproof"]


def record(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def mine(tmp_path):
    return Path(shutil.copytree(ROOT / "corpora/workloads/matmul", tmp_path / "my matmul.v2"))


@pytest.mark.parametrize("name", ["matmul", "{}", "{}/program.py"])
def test_a_workload_is_its_name_its_folder_or_its_program(tirproof, mine, name):
    done = tirproof("apply", name.format(mine), "--shape", "5x7x3")
    assert re.findall(r"T.Buffer\((\(.*?\))", done.stdout) == ["(5, 3)", "(3, 7)", "(5, 7)"]


def test_a_workloads_schedule_is_proved_run_and_emitted_at_the_shape(tirproof, tmp_path):
    program = ["matmul", "--shape", "13x70x9", "--schedule", "packed"]
    assert record(tirproof("prove", *program, *OURS, "--json"))["functions"][0]["unchanged"] is False
    a, b = np.arange(13 * 9, dtype="float32").reshape(13, 9), np.ones((9, 70), "float32")
    np.save(tmp_path / "A.npy", a)
    np.save(tmp_path / "B.npy", b)
    assert tirproof("run", *program, "--inputs", tmp_path, "-o", tmp_path / "out").returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out/C.npy"), a @ b)
    assert "%zmm" not in tirproof("emit", *program, "--as", "asm", "--arch", "x86-64-v3").stdout
    assert "__global__" in tirproof("emit", "mm_relu", "--schedule", "naive", "--as", "cuda").stdout


def test_a_file_beside_a_workload_gets_its_shape_on_either_side(tirproof, tmp_path):
    other = tmp_path / "other.py"
    other.write_text((ROOT / "corpora/workloads/add/program.py").read_text().replace("] + ", "] - "))
    for pair in [("add", other), (other, "add")]:
        found = record(tirproof("prove", *pair, "--shape", "1x1", "--json"), 1)
        assert found["counterexample"]["element"] == [0, 0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check matmul --shape 4x4", "give whole numbers for MxNxK"),
        ("check matmal", "the workloads are add, "),
        ("check matmul.py", "matmul.py: cannot read"),
        ("deps corpora/examples/mm_relu_reference.py --shape 4", "--shape is for workloads"),
        ("apply matmul fastest", "nor a schedule of matmul; it has cpu/"),
        ("list nothing", "the workloads are add, "),
    ],
)
def test_a_wrong_name_or_shape_says_what_is_right(tirproof, line, message):
    done = tirproof(*line.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


@pytest.mark.parametrize(
    ("file", "entries", "key", "known"),
    [
        ("workload.json", None, "refrence", "reference"),
        ("workload.json", None, "RANGES", "ranges"),
        ("cpu/ladder.json", None, "ignore-casts", "ignore_casts"),
        ("cpu/ladder.json", "runs", "quik", "quick"),
        ("suite.json", None, "sumary", "summary"),
        ("suite.json", "layers", "algebriac", "algebraic"),
    ],
)
def test_a_misspelt_key_is_refused(tirproof, mine, file, entries, key, known):
    layer = {"name": "first", "workload": "matmul", "shape": "2x2x2"}
    (mine / "suite.json").write_text(json.dumps({"format": 1, "layers": [layer]}))
    described = json.loads((mine / file).read_text())
    misspelt = described[entries][0] if entries else described
    misspelt.pop(known, None)
    misspelt[key] = True
    (mine / file).write_text(json.dumps(described))
    done = tirproof("bench", *(["--suite", mine] if file == "suite.json" else [mine]), "--quick")
    assert done.returncode == 2 and all(word in done.stderr for word in (file, f"`{key}`", f"`{known}`"))


def test_a_workload_may_have_keys_of_its_own(tirproof, mine):
    own = {"author": "me", "inference": True, "size": "small", "changes": [], "": 0}
    (mine / "workload.json").write_text(json.dumps({"format": 1, "sizes": ["M", "N", "K"]} | own))
    assert tirproof("check", mine, "--shape", "2x2x2").returncode == 0


def test_a_size_that_the_program_lacks_is_not_passed_over(tirproof, mine):
    (mine / "workload.json").write_text('{"format": 1, "sizes": ["M", "N", "DEPTH"]}')
    done = tirproof("check", mine, "--shape", "2x2x2")
    assert done.returncode == 2 and "DEPTH" in done.stderr


@pytest.mark.parametrize(
    "command", [["prove", *OURS], ["check"], ["deps"], ["apply"], ["emit", "--as", "asm"]]
)
def test_out_takes_the_result_and_spares_the_workload(tirproof, mine, tmp_path, command):
    line = [*command, mine, "--shape", "8x8x8", "--schedule", "reordered"]
    done = tirproof(*line, "-o", tmp_path / "result")
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "result").read_text()[:12] == tirproof(*line).stdout[:12] != ""
    assert record(tirproof(*line, "--json"))["format"] == 1
    for file in [mine / "program.py", mine / "workload.json", mine / "cpu/reordered.py"]:
        before = file.read_bytes()
        assert tirproof(*line, "-o", file).returncode == 2 and file.read_bytes() == before


@pytest.mark.parametrize("command", [["apply"], ["run"], ["emit", "--as", "llvm"]])
def test_json_gives_the_verdict_that_stops_a_command(tirproof, tmp_path, command):
    (tmp_path / "race.py").write_text('sch.parallel(sch.get_loops("product")[2])\n')
    found = record(tirproof(*command, "matmul", "--schedule", tmp_path / "race.py", "--json"), 1)
    assert found["fault"] == "race" and not {"program", "text"} & set(found)


@pytest.mark.parametrize("command", ["check", "deps"])
def test_jobs_change_no_answer(tirproof, tmp_path, command):
    texts = [tirproof("apply", name).stdout for name in ("add", "softmax", "prefix_sum")]
    (tmp_path / "m.py").write_text(
        "".join([texts[0], *(text.partition("Module:\n")[2] for text in texts[1:])])
    )
    one, many = (re.sub(r"\(.*s\)", "", tirproof(command, tmp_path / "m.py", "-j", n).stdout) for n in (1, 3))
    assert one == many and re.findall(r"^\w+", one, re.M) == ["add", "softmax", "prefix_sum"]


def test_audit_proves_each_schedule_of_a_workload(tirproof, mine):
    (mine / "cpu/race.py").write_text('sch.parallel(sch.get_loops("product")[2])\n')
    (mine / "cpu/whole.py").write_text((mine / "program.py").read_text().replace("] * B", "] + B"))
    line = ["audit", mine, "--shape", "7x33x5", *OURS]
    done = tirproof(*line, "--json")
    found = {each["case"]: each.get("fault") for each in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 1 and found["cpu/packed"] is None
    assert {name: fault for name, fault in found.items() if fault} == {
        "cpu/race": "race",
        "cpu/whole": "value",
    }
    assert tirproof(*line, "--junit", mine / "cpu/whole.py").returncode == 2
    assert tirproof("prove", mine, "--shape", "2x2x2", "--schedule", "whole").returncode == 1


def test_assembly_assembles_to_the_same_functions(tirproof, tmp_path):
    assert tirproof("emit", "add", "--as", "asm", "-o", tmp_path / "add.s").returncode == 0
    subprocess.run(["cc", "-c", "add.s"], cwd=tmp_path, check=True)
    assert " T add\n" in subprocess.run(["nm", tmp_path / "add.o"], capture_output=True, text=True).stdout


def test_list_has_every_workload_and_suite(tirproof):
    listed = [json.loads(line) for line in tirproof("list", "--json").stdout.splitlines()]
    for kind in ("workload", "suite"):
        folders = sorted(path.parent.name for path in ROOT.glob(f"corpora/{kind}s/*/{kind}.json"))
        assert [each["name"] for each in listed if each["kind"] == kind] == folders
    assert "cpu/packed" in tirproof("list", "matmul").stdout
    assert re.search(r"qkv +linear +128x2304x768", tirproof("list", "bert").stdout)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("pr", ["prove"]),
        ("check --all", ["--all-faults"]),
        ("emit add --as cu", ["cuda", "cubin"]),
        ("emit add --as = a", ["asm"]),
        ("deps layer_n", ["layer_norm"]),
        ("apply add --schedule my", ["my schedule.py"]),
        ("prove --jobs my", []),
    ],
)
def test_bash_completes(tirproof, tmp_path, line, offered):
    (tmp_path / "my schedule.py").touch()
    script = f"""{tirproof("completion", "bash").stdout}
        COMP_WORDS=(tirproof {line}); COMP_CWORD={len(line.split())}; _tirproof
        for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"""
    done = subprocess.run(["bash"], input=script, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (offered, "")


@pytest.mark.parametrize(("shell", "spelling"), [("zsh", "*--{}"), ("fish", "-l {} ")])
def test_the_other_shells_get_every_flag(tirproof, shell, spelling):
    script = tirproof("completion", shell).stdout
    flags = re.findall(r"^ +(?:-\w,)?--([\w-]+)", tirproof("emit", "--help").stdout, re.M)
    assert len(flags) > 15 and [flag for flag in flags if spelling.format(flag) not in script] == []


def test_the_version_has_the_commit_of_a_checkout_or_an_archive(tirproof, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    def version(root):
        run(
            "cmake",
            f"-DROOT={tmp_path / root}",
            "-DVERSION=1",
            "-DOUT=out",
            "-P",
            f"{root}/cmake/Version.cmake",
        )
        return (tmp_path / "out").read_text().split('"')[1]

    (tmp_path / "cmake").mkdir()
    script = re.sub(
        r'set\(commit ".*"\)', 'set(commit "$Format:%H$")', (ROOT / "cmake/Version.cmake").read_text()
    )
    (tmp_path / "cmake/Version.cmake").write_text(script)
    shutil.copy(ROOT / ".gitattributes", tmp_path)
    assert version(".") == "1"
    run("git", "init")
    run("git", "add", "cmake", ".gitattributes")
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "First")
    commit = run("git", "rev-parse", "HEAD")[:12]
    assert version(".") == f"1 ({commit})"
    run("sh", "-c", "git archive --prefix=unpacked/ HEAD | tar -x; echo >> .gitattributes")
    assert (version("."), version("unpacked")) == (f"1 ({commit}, modified)", f"1 ({commit})")
    assert re.fullmatch(r"tirproof [\d.]+( \([0-9a-f]{12}(, modified)?\))?\n", tirproof("--version").stdout)


@pytest.mark.parametrize("written", ["K = 64 * 2", "K: int = 128", "J, K = 1, 128", "J = K = 128"])
def test_no_shape_is_timed_under_the_name_of_another(tirproof, tmp_path, written):
    copy = shutil.copytree(ROOT / "corpora/sweep/gemv", tmp_path / "gemv")
    (copy / "program.py").write_text((copy / "program.py").read_text().replace("K = 128", written))
    suite = tmp_path / "net.json"
    suite.write_text('{"format": 1, "layers": [{"name": "a", "workload": "gemv", "shape": "4x4"}]}')
    for arguments in ([copy, "--shape", "4x4"], ["--suite", suite]):
        done = tirproof("bench", *arguments, "--cpu-time")
        assert (done.returncode, done.stdout) == (2, "") and "no line such as `K = 128`" in done.stderr


def test_a_copy_here_comes_before_our_workload_of_its_name(tirproof, tmp_path):
    copy = shutil.copytree(ROOT / "corpora/workloads/matmul", tmp_path / "matmul")
    wrong = (copy / "program.py").read_text().replace("] * B", "] + B")
    (copy / "cpu/by_hand.py").write_text("# As sch.mod prints it\n" + wrong)
    command = [tirproof("--version").args[0], "prove", "matmul", "--shape", "2x2x2", "--schedule", "by_hand"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.startswith("refuted")


def test_a_copy_here_comes_before_our_suite_of_its_name(tirproof, tmp_path):
    (tmp_path / "bert").mkdir()
    layer = {"name": "only_mine", "workload": "matmul", "shape": "2x2x2"}
    (tmp_path / "bert/suite.json").write_text(json.dumps({"format": 1, "layers": [layer]}))
    command = [tirproof("--version").args[0], "list", "bert"]
    assert "only_mine" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
