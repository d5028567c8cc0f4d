"""`audit`, and through it the verdict on every case in the corpora."""

import json
import os
import resource
import select
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

CORPORA = Path(__file__).parents[3] / "corpora"
RECORDS = "database_tuning_record.json"

# The right programs that the verifier cannot prove.
UNKNOWN = set()


def results(done):
    return {keys["case"]: keys for keys in map(json.loads, done.stdout.splitlines())}


def test_every_case_gets_its_verdict(tirproof):
    found = results(tirproof("audit", CORPORA / "cases", "--expect", "--json", timeout=1200))
    assert len(found) == len(list(CORPORA.glob("cases/*/*/case.json")))
    unexpected = {name: keys["verdict"] for name, keys in found.items() if not keys["as_expected"]}
    assert unexpected == dict.fromkeys(UNKNOWN, "unknown")


def test_findings_do_not_depend_on_which_worker_gets_a_case(tirproof):
    def findings(jobs):
        found = results(tirproof("audit", CORPORA / "cases/reports", "--json", "--jobs", jobs))
        return {name: (keys.get("counterexample"), keys.get("warnings")) for name, keys in found.items()}

    alone = findings("1")
    assert any(warnings for _, warnings in alone.values())
    assert findings("3") == alone


def test_every_record_is_proved(tirproof, without_tvm):
    done = tirproof("audit", CORPORA / "databases", "--json", env=without_tvm)
    found = results(done)
    assert done.returncode == 0
    assert len(found) == sum(
        len(path.read_text().splitlines()) for path in CORPORA.glob(f"databases/*/{RECORDS}")
    )
    assert {keys["subject"] for keys in found.values()} == {"replay"}
    assert all("float32[" in keys["workload"] or "float16[" in keys["workload"] for keys in found.values())


def test_corrupt_record_is_reported_by_its_line(tirproof, tmp_path, without_tvm):
    database = shutil.copytree(CORPORA / "databases/tvm-0.20", tmp_path / "tuned")
    lines = (database / RECORDS).read_text().splitlines()[:4]
    lines[1] = lines[1][:200]
    (database / RECORDS).write_text("\n".join(lines))
    done = tirproof("audit", tmp_path, "--json", env=without_tvm)
    found = results(done)
    assert done.returncode == 2
    assert [keys["verdict"] for keys in found.values()] == ["proved", "error", "proved", "proved"]
    assert f"{RECORDS}:2:" in found[f"tuned/{RECORDS}:2"]["error"]


@pytest.fixture
def mixed(tmp_path):
    folder = tmp_path / "cases"
    shutil.copytree(CORPORA / "cases/course/broadcast-add", folder / "right <&>")
    shutil.copytree(CORPORA / "cases/course/carried-dependence-broken", folder / "wrong")
    (folder / "loop").symlink_to(folder)
    return folder


def test_status_and_junit(tirproof, mixed, tmp_path):
    assert tirproof("audit", mixed, "--expect").returncode == 0
    (mixed / "half").mkdir()
    shutil.copy(mixed / "wrong/before.py", mixed / "half")
    done = tirproof("audit", mixed, "--junit", tmp_path / "junit.xml", "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "3 cases: 1 proved, 1 refuted, 0 unknown, 1 errors" in done.stdout
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    outcomes = {case.get("name"): [child.tag for child in case] for case in suite}
    assert outcomes == {"half": ["error"], "right <&>": [], "wrong": ["failure"]}
    assert "wrong is refuted" not in tirproof("report", tmp_path / "out").stdout
    assert "half is error" in tirproof("report", tmp_path / "out").stdout


@pytest.mark.parametrize("label", ['{"expect": "refuted"}', '{"equivalence": "reassociated"}'])
def test_expect_fails_on_a_wrong_label(tirproof, mixed, label):
    (mixed / "right <&>/case.json").write_text(label)
    done = tirproof("audit", mixed, "--expect")
    assert done.returncode == 1
    assert "EXPECTED" in done.stdout


def test_nothing_to_prove_is_no_pass(tirproof, tmp_path):
    assert tirproof("audit", tmp_path).returncode == 2
    assert tirproof("audit", tmp_path / "absent").returncode == 2


def test_keep_proved_writes_a_database_that_tvm_loads(tirproof, tmp_path):
    tvm = pytest.importorskip("tvm")
    from tvm.s_tir import meta_schedule

    workload = tvm.script.from_source(
        tirproof("apply", CORPORA / "cases/course/carried-dependence-broken/before.py").stdout
    )
    workload = workload if isinstance(workload, tvm.IRModule) else tvm.IRModule({"main": workload})
    (tmp_path / "tuned").mkdir()
    database = meta_schedule.database.JSONDatabase(work_dir=str(tmp_path / "tuned"))
    for change in (lambda sch, y, x: sch.reorder(x, y), lambda sch, y, x: sch.split(x, [None, 4])):
        sch = tvm.s_tir.Schedule(workload)
        change(sch, *sch.get_loops("relax"))
        record = meta_schedule.database.TuningRecord(
            sch.trace, database.commit_workload(workload), [1.0], tvm.target.Target("llvm")
        )
        database.commit_tuning_record(record)

    done = tirproof("audit", tmp_path / "tuned", "--keep-proved", tmp_path / "kept", "--json")
    assert [(keys["verdict"], keys["subject"]) for keys in results(done).values()] == [
        ("refuted", "tvm"),
        ("proved", "tvm"),
    ]
    [kept] = meta_schedule.database.JSONDatabase(work_dir=str(tmp_path / "kept")).get_all_tuning_records()
    assert "split" in str(kept.trace)
    again = tirproof("audit", tmp_path / "tuned", "--keep-proved", tmp_path / "tuned")
    assert again.returncode == 2
    assert len((tmp_path / "tuned" / RECORDS).read_text().splitlines()) == 2


def start_audit(*arguments, **options):
    return subprocess.Popen([os.environ["TIRPROOF"], "audit", *arguments], stdout=subprocess.PIPE, **options)


def test_interrupted_audit_keeps_its_verdicts_and_the_last_whole_run(tirproof, mixed, tmp_path):
    out = tmp_path / "out"
    tirproof("audit", mixed, "--out", out)
    whole = (out / "audit.jsonl").read_text()
    # Nobody writes this pipe, so the audit waits at its last case.
    (mixed / "z").mkdir()
    os.mkfifo(mixed / "z/before.py")
    os.mkfifo(mixed / "z/after.py")
    with start_audit(mixed, "--json", "--jobs", "1", "--out", out) as audit:
        shown = [audit.stdout.readline(), audit.stdout.readline()]
        second = tirproof("audit", mixed / "wrong", "--out", out)
        audit.send_signal(signal.SIGKILL)
        # The workers hold this pipe too.
        assert audit.stdout.read() == b""
    assert (second.returncode, second.stdout) == (2, "")
    assert "another audit is writing" in second.stderr
    assert (out / "audit.jsonl").read_bytes() == b"".join(shown)
    assert (out / "audit.jsonl.earlier").read_text() == whole
    assert tirproof("audit", mixed / "wrong", "--out", out).returncode == 1
    assert [path.name for path in out.iterdir()] == ["audit.jsonl"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--out", "notes/audit.jsonl/a"], "cannot write"),
        (["--out", "notes"], "would be lost"),
        (["--junit", "notes/audit.jsonl/a.xml"], "cannot write"),
        (["--junit", "notes"], "cannot write"),
        (["--junit", "cases/wrong/after.py"], "would be lost"),
        (["--out", "out", "--junit", "out/audit.jsonl"], "would be lost"),
    ],
)
def test_bad_output_is_refused_before_any_proof(tirproof, mixed, tmp_path, flags, cause):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/audit.jsonl").write_text("my own\n")
    after = (mixed / "wrong/after.py").read_text()
    done = tirproof("audit", mixed, *[word if word.startswith("-") else tmp_path / word for word in flags])
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert (tmp_path / "notes/audit.jsonl").read_text() == "my own\n"
    assert (mixed / "wrong/after.py").read_text() == after


def test_junit_is_well_formed_for_any_name(tirproof, tmp_path):
    for name in (b"gr\xf6\xdfe", b"a\x01\x1b\r", "\uffff".encode(), b"\xed\xa0\x80]]>"):
        shutil.copytree(
            CORPORA / "cases/course/carried-dependence-broken", tmp_path / "c" / os.fsdecode(name)
        )
    assert tirproof("audit", tmp_path / "c", "--json", "--junit", tmp_path / "junit.xml").returncode == 1
    names = [case.get("name") for case in ElementTree.parse(tmp_path / "junit.xml").getroot()]
    assert [name.replace("\ufffd", "") for name in names] == ["a", "gre", "]]>", ""]


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_unsearchable_folder_is_reported_and_the_rest_go_on(mixed, mode):
    (mixed / "wrong").chmod(mode)
    # Permissions bind root only without its capabilities.
    limited = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*limited, os.environ["TIRPROOF"], "audit", mixed, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    (mixed / "wrong").chmod(0o755)
    found = results(done)
    assert (done.returncode, found["right <&>"]["verdict"]) == (2, "proved")
    assert "Permission denied" in found["wrong"]["error"]


def test_low_memory_is_no_bug(tirproof, mixed, sanitized):
    if sanitized:
        pytest.skip("the address sanitizer needs a vast address space")
    stores = "".join(f"    A[{i}] = A[{i}] * T.float32(2)\n" for i in range(200_000))
    (mixed / "huge").mkdir()
    for name in ("before.py", "after.py"):
        (mixed / "huge" / name).write_text(
            f'@T.prim_func\ndef f(A: T.Buffer((200000,), "float32")):\n{stores}'
        )
    limit = (350 << 20, 350 << 20)
    done = tirproof(
        "audit", mixed, "--json", "-j1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )
    assert [keys["verdict"] for keys in results(done).values()] == ["error", "proved", "refuted"]
    assert "more memory" in results(done)["huge"]["error"]


def test_python_ends_with_a_killed_audit(tmp_path):
    os.mkfifo(tmp_path / "alive")
    (tmp_path / "python").write_text(
        f"#!/bin/sh\nexec >'{tmp_path}/alive'\nsleep 1000 &\necho started\nwait\n"
    )
    (tmp_path / "python").chmod(0o755)
    environment = os.environ | {"TIRPROOF_PYTHON": str(tmp_path / "python")}
    with (
        start_audit(CORPORA / "databases", "--keep-proved", tmp_path / "kept", env=environment) as audit,
        open(tmp_path / "alive", "rb", buffering=0) as alive,
    ):
        assert alive.readline() == b"started\n"
        audit.kill()
        assert select.select([alive], [], [], 300)[0]
        assert alive.read() == b""
