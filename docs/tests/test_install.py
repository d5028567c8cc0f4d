"""An installed copy, moved to another folder, works with nothing of the checkout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["TIRPROOF"]).parents[1]
CONDA_TOOLS = str(Path(os.environ.get("TIRPROOF_DEPS", ROOT / ".deps")) / "tools")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_program_uses_its_own_z3_corpora_and_baselines(prefix, tmp_path):
    program = prefix / "bin/tirproof"
    assert str(ROOT) not in run("ldd", program).replace(CONDA_TOOLS, "")
    # Only the installed copy has this workload.
    workloads = prefix / "share/tirproof/corpora/workloads"
    shutil.copytree(workloads / "add", workloads / "installed_add")
    lines = run(program, "bench", "installed_add", "--filter", "naive", "--json", "--out", "b", cwd=tmp_path)
    assert {json.loads(line).get("workload") for line in lines.splitlines()} >= {"installed_add"}
    # A library's version is there only if it was loaded.
    brief = ("bench", "add", "--shape=2x2", "--filter=naive", "--quick", "--no-ceilings", "--json")
    installed, built = (
        json.loads(run(each, *brief).splitlines()[0]) for each in (program, BUILD / "bin/tirproof")
    )
    assert [installed[name] for name in ("onednn", "openblas")] == [built["onednn"], built["openblas"]]
    summary = run(program, "sweep", "mm_relu", "--count", 10, "--json", "--out", "s", cwd=tmp_path)
    assert json.loads(summary.splitlines()[-1])["cases"] == 10


def test_public_headers_need_no_private_one(prefix):
    include = prefix / "include/tirproof"
    for header in include.rglob("*.h"):
        for needed in re.findall(r'#include "(.*)"', header.read_text()):
            assert (include / needed).exists(), f"{header.name} includes {needed}"


def test_example_builds_against_the_package(prefix, tmp_path):
    run("cmake", "-G", "Ninja", "-S", ROOT / "docs/example", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    output = run(tmp_path / "example")
    assert "sch.parallel(loop=k) is refused\nrefuted: " in output
    assert "\nproved: exact" in output


def test_property_example_builds_against_the_sweep_component(prefix, tmp_path):
    source = ROOT / "docs/example/property"
    run("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert f"{prefix}/share/tirproof/corpora" in (tmp_path / "build.ninja").read_text()
    settings = os.environ | {"RC_PARAMS": "seed=1 max_success=15"}
    done = subprocess.run([tmp_path / "property"], env=settings, capture_output=True, text=True)
    assert done.returncode == 1 and "OK, passed 15 tests" in done.stderr, done.stderr
    assert "matmul 1x9x1\n" in done.stderr and "broken by step 1: sch.split(loop=j" in done.stderr


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """The folder that it is unpacked in."""
    if CONDA_TOOLS in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("the pack is made from Debian 12's libraries")
    folder = tmp_path_factory.mktemp("pack")
    run(ROOT / "scripts/pack.sh", BUILD, folder / "pack.tar.xz")
    assert (folder / "pack.tar.xz").stat().st_size < 45e6
    run("tar", "-xf", "pack.tar.xz", cwd=folder)
    return folder


def test_the_pack_sweeps_in_a_root_with_only_the_c_library(pack):
    if os.geteuid() != 0:
        pytest.skip("only root can change the root")
    for library in re.findall(r"\s(/\S+)", run("ldd", pack / "tirproof/bin/tirproof")):
        if not library.startswith(str(pack)):
            assert re.match(r"ld-|lib(c|m|dl|rt|pthread)\.so", Path(library).name)
            (pack / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, pack / library[1:])
    (pack / "proc/self").mkdir(parents=True)
    (pack / "proc/self/exe").symlink_to("/tirproof/bin/tirproof")
    summary = run("chroot", pack, "/tirproof/bin/tirproof", "sweep", "--count", 40, "--json", "--out", "/out")
    assert json.loads(summary.splitlines()[-1])["cases"] == 40
    assert '"ran_on":"cpu"' in (pack / "out/sweep.jsonl").read_text()


def test_the_pack_sweeps_on_a_device(pack, stand_in, tmp_path):
    sweep = ["sweep", "matmul", "--target", "cuda", "--count", 3, "--out", tmp_path / "out"]
    run(pack / "tirproof/bin/tirproof", *sweep, env=stand_in)
    assert '"ran_on":"cuda"' in (tmp_path / "out/sweep.jsonl").read_text()
