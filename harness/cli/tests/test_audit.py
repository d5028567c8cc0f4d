"""`audit`, and through it the verdict on every case in the corpora."""

import json
import shutil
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


def test_every_record_is_proved(tirproof):
    done = tirproof("audit", CORPORA / "databases", "--json")
    found = results(done)
    assert done.returncode == 0
    assert len(found) == sum(
        len(path.read_text().splitlines()) for path in CORPORA.glob(f"databases/*/{RECORDS}")
    )
    assert {keys["subject"] for keys in found.values()} == {"replay"}
    assert all("float32[" in keys["workload"] or "float16[" in keys["workload"] for keys in found.values())


def test_corrupt_record_is_reported_by_its_line(tirproof, tmp_path):
    database = shutil.copytree(CORPORA / "databases/tvm-0.20", tmp_path / "tuned")
    lines = (database / RECORDS).read_text().splitlines()[:4]
    lines[1] = lines[1][:200]
    (database / RECORDS).write_text("\n".join(lines))
    done = tirproof("audit", tmp_path, "--json")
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
        ("refuted", "pair"),
        ("proved", "pair"),
    ]
    [kept] = meta_schedule.database.JSONDatabase(work_dir=str(tmp_path / "kept")).get_all_tuning_records()
    assert "split" in str(kept.trace)
    again = tirproof("audit", tmp_path / "tuned", "--keep-proved", tmp_path / "tuned")
    assert again.returncode == 2
    assert len((tmp_path / "tuned" / RECORDS).read_text().splitlines()) == 2
