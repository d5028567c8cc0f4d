"""Real TVM reads the programs and replays the traces that `tirproof apply` prints.

A sample of the cases is run, or with TIRPROOF_ALL=1 every one.
"""

import importlib
import json
import os
import subprocess
from pathlib import Path

import pytest

tvm = pytest.importorskip("tvm")

TIRPROOF = os.environ.get("TIRPROOF", "build/bin/tirproof")
EVERYTHING = os.environ.get("TIRPROOF_ALL") == "1"


def chosen_cases():
    folders = sorted(path.parent for path in Path("corpora/cases").glob("*/*/schedule.py"))
    right = [case for case in folders if json.loads((case / "case.json").read_text())["expect"] == "proved"]
    if EVERYTHING:
        return right
    # TVM takes many seconds to define its wmma intrinsics.
    quick = [case for case in right if "wmma" not in (case / "schedule.py").read_text()]
    quick = [case for case in quick if not case.name.endswith("v020")]
    return [case for number, case in enumerate(quick) if case.parent.name == "primitives" or number % 8 == 0]


def tirproof_apply(case, *flags, schedule=True):
    command = [TIRPROOF, "apply", case / "before.py", "--unchecked", *flags]
    command += [case / "schedule.py"] if schedule else []
    command += ["--intrinsic", case / "intrinsic.py"] if (case / "intrinsic.py").exists() else []
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=60).stdout


def define_intrinsics(case):
    if "wmma" in (case / "schedule.py").read_text():
        importlib.import_module("tvm.s_tir.tensor_intrin.cuda")
    if (case / "intrinsic.py").exists():
        name = (case / "intrinsic.py").read_text().split('"')[1]
        command = [TIRPROOF, "apply", case / "intrinsic.py"]
        module = tvm.script.from_source(subprocess.check_output(command, text=True, timeout=60))
        tvm.s_tir.TensorIntrin.register(name, module["desc"], module["impl"], override=True)


def outline(module):
    """Each function's blocks by name, and its loops by kind and constant extent."""
    found = []

    def note(node):
        if isinstance(node, tvm.tirx.For):
            found.append((int(node.kind), getattr(node.extent, "value", None)))
        elif hasattr(node, "iter_vars"):
            found.append(node.name_hint)

    for _, function in sorted(module.functions_items(), key=lambda item: item[0].name_hint):
        tvm.tirx.stmt_functor.post_order_visit(function.body, note)
    return found


def replay_text(text, sch):
    names = {"tvm": tvm, "s_tir": tvm.s_tir, "T": tvm.script.tirx}
    exec(text, names)
    names["apply_trace"](sch)


def replay_json(text, sch):
    tvm.s_tir.Trace.apply_json_to_schedule(json.loads(text), sch)


@pytest.mark.parametrize("case", chosen_cases(), ids=lambda case: f"{case.parent.name}/{case.name}")
def test_tvm_reads_our_program_and_replays_our_traces(case):
    ours = outline(tvm.script.from_source(tirproof_apply(case)))
    assert ours
    if "layout_rewrite_preproc" in (case / "schedule.py").read_text():
        return  # TVM cannot replay these from its own text either.
    define_intrinsics(case)
    before = tvm.script.from_source(tirproof_apply(case, schedule=False))
    for form, replay in (("trace", replay_text), ("json", replay_json)):
        sch = tvm.s_tir.Schedule(before)
        replay(tirproof_apply(case, "--print", form), sch)
        assert outline(sch.mod) == ours, form
