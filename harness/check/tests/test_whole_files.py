"""Inputs as people have them: notebooks, pages, pipes, several schedules to a file, and kernel factories."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

FILES = Path(__file__).parents[3] / "corpora/files"
LESSON = FILES / "mm-relu-lesson/lesson.ipynb"
STATUS = {"proved": 0, "refuted": 1, "refused": 2, "unknown": 3}

IMPORTS = "import tvm\nfrom tvm.script import tirx as T\n"
ROWS = """\
@tvm.script.ir_module
class Rows:
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((6, 10), "float32"), y: T.Buffer((6,), "float32")):
        for i, k in T.grid(6, 10):
            with T.sblock("fold"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    y[vi] = T.float32(0)
                y[vi] = y[vi] + x[vi, vk]
"""
START = 'sch = tvm.s_tir.Schedule(Rows)\ni, k = sch.get_loops("fold")\n'
RIGHT, WRONG = "sch.parallel(i)\n", "sch.parallel(k)\n"
FACTORY = """\
def make(n, step=1):
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((n,), "float32"), y: T.Buffer((n,), "float32")):
        for i in range(8):
            with T.sblock("copy"):
                vi = T.axis.spatial(8, i)
                y[vi] = x[vi * step]
    return main
"""


def notebook(*cells):
    prose = [{"cell_type": "markdown", "source": ["It's `sch.parallel(k)` that races."]}]
    return json.dumps({"cells": prose + [{"cell_type": "code", "source": cell} for cell in cells]})


def page(*cells, bar="```", language="python", margin=""):
    lines = [line for cell in cells for line in ["Then it's:", bar + language, *cell.splitlines(), bar, ""]]
    return "".join(f"{margin}{line}\n" for line in lines)


@pytest.fixture
def run(tmp_path, without_tvm):
    """Runs a command in a folder that has the `files`."""

    def call(command, files=None, cwd=tmp_path, **options):
        for name, text in (files or {}).items():
            (tmp_path / name).write_text(text)
        words = [os.environ["TIRPROOF"], *(command.split() if isinstance(command, str) else command)]
        return subprocess.run(words, cwd=cwd, env=without_tvm, capture_output=True, text=True, **options)

    return call


@pytest.fixture
def verdicts(run):
    def call(text, name="a.py", flags=""):
        done = run(f"prove {name} --json {flags}", {name: text})
        assert done.stdout, done.stderr
        record = json.loads(done.stdout)
        assert done.returncode == STATUS[record["verdict"]]
        return [function["verdict"] for function in record["functions"]]

    return call


@pytest.mark.parametrize("case", sorted(FILES.iterdir()), ids=lambda case: case.name)
def test_each_case_has_its_verdict(run, case):
    label = json.loads((case / "case.json").read_text())
    done = run(label.get("command", "prove before.py after.py"), cwd=case)
    assert done.returncode == STATUS[label["expect"]], done.stdout + done.stderr


@pytest.mark.parametrize("first_is_run", [True, False])
def test_a_class_that_is_defined_again_is_also_proved_as_tvm_reads_it(verdicts, first_is_run):
    first = ROWS if first_is_run else "if False:\n" + textwrap.indent(ROWS, "    ")
    longer = ROWS.replace("10", "12")
    steps = START + "sch.split(k, [None, 4], disable_predication=True)\n"
    assert verdicts(IMPORTS + first + longer + steps) == ["proved", "refuted"]
    assert verdicts(notebook(IMPORTS, first, longer, steps), "a.ipynb") == ["proved"]
    assert verdicts(IMPORTS + first.replace("fold", "other") + longer + steps) == ["proved"]
    assert verdicts(IMPORTS + longer + longer + steps) == ["proved"]


def test_the_lesson_is_proved_as_saved_and_as_tvm_applies_it(tirproof):
    record = json.loads(tirproof("prove", LESSON, "--json").stdout)
    assert [(each["name"], each["verdict"]) for each in record["functions"]] == [
        ("1. MyModule.mm_relu (cell 12, line 1)", "proved"),
        ("2. MyModule.mm_relu (cell 19, line 2)", "proved"),
        ("3. MyModule.mm_relu (cell 19, line 2)", "proved"),
    ]
    assert record["subject"] == "tvm"


def test_parts_of_one_file_are_paired(run):
    assert run(["prove", f"{LESSON}:loops_mm_relu", f"{LESSON}:MyModule"]).returncode == 0
    assert run(["prove", f"{LESSON}:MyModule", f"{LESSON}:sch"]).returncode == 0
    other = ROWS.replace("Rows", "Other")
    files = {"same.py": IMPORTS + ROWS + other, "differs.py": IMPORTS + ROWS + other.replace("+", "-")}
    assert run("prove same.py:Rows same.py:Other", files).returncode == 0
    assert run("prove differs.py:Rows differs.py:Other").returncode == 1
    assert "`Rowz` is not defined" in run("prove same.py:Rowz same.py:Other").stderr
    done = run("prove same.py")
    assert done.returncode == 2 and "nothing to prove" in done.stderr


def test_a_command_that_takes_one_schedule_lists_them_and_takes_a_number(run):
    assert "lesson.ipynb:3  MyModule (cell 19, line 2)" in run(["apply", LESSON, LESSON]).stderr
    assert "range(48)" in run(["apply", LESSON, f"{LESSON}:3"]).stdout


@pytest.mark.parametrize(
    "form",
    [
        notebook,
        page,
        lambda *cells: page(*cells, bar="~~~~", language=""),
        lambda *cells: page(*cells, language="{.python .input n=2}"),
        lambda *cells: page(*cells, language="cpp"),
        lambda *cells: page(*cells, margin="> "),
        lambda *cells: page(*cells, margin="    "),
        lambda *cells: "\ufeff" + page(*cells).replace("\n", "\r\n"),
        lambda *cells: "".join(cells),
    ],
)
def test_each_form_is_read_from_a_pipe(run, form):
    assert run("prove -", input=form(IMPORTS, ROWS, START, RIGHT)).returncode == 0
    assert run("prove - --schedule -", input=form(IMPORTS, ROWS, START, WRONG)).returncode == 1


def test_an_input_on_a_pipe_is_not_overwritten(run, tmp_path):
    (tmp_path / "a.py").write_text(IMPORTS + ROWS)
    with (tmp_path / "a.py").open() as file:
        assert run("apply - -o a.py", stdin=file).returncode == 2


def test_positions_are_the_cells_and_the_pages(run):
    cells = IMPORTS, ROWS, START + WRONG
    done = run("prove a.ipynb", {"a.ipynb": notebook(*cells)})
    assert "a.ipynb:cell 3:10 " in done.stdout and "step 1 (a.ipynb:cell 4:3)" in done.stdout
    record = json.loads(run("prove a.ipynb --json").stdout)
    assert (record["step_cell"], record["step_line"]) == (4, 3)
    line = page(*cells).splitlines().index(WRONG.strip()) + 1
    assert f"step 1 (a.md:{line})" in run("prove a.md", {"a.md": page(*cells)}).stdout
    for slip in "T.gird(", "T.grid((":
        done = run("check b.ipynb", {"b.ipynb": notebook(IMPORTS, ROWS.replace("T.grid(", slip))})
        assert done.returncode == 2 and "b.ipynb:cell 3:5:" in done.stderr
    done = run("check c.ipynb", {"c.ipynb": notebook(IMPORTS, "\nN = f()", ROWS.replace("10", "N"))})
    assert "only running cell 3, line 2" in done.stdout


def test_an_indented_block_is_code_and_shown_output_is_not(verdicts):
    start = page(IMPORTS, ROWS, START + RIGHT)
    assert verdicts(start + "And then:\n\n    " + WRONG, "a.md") == ["refuted"]
    for cell in "In [1]: " + WRONG + "Out[1]: None", ">>> " + WRONG, "%%memit\n" + WRONG:
        assert verdicts(start + page(cell), "a.md") == ["refuted"]
    assert verdicts(start + page(WRONG, language="text"), "a.md") == ["proved"]


def test_functions_that_nothing_calls_are_called(verdicts):
    def test(step):
        return "def test_it():\n" + "".join(f"    {line}\n" for line in (START + step).splitlines())

    text = (
        IMPORTS + "import pytest\n" + ROWS + test(RIGHT) + test(WRONG) + "@pytest.mark.slow\n" + test(WRONG)
    )
    assert verdicts(text) == ["proved", "refuted", "refuted"]


def test_sweep_takes_a_part_of_a_notebook(run):
    cells = IMPORTS, FACTORY, ROWS
    done = run("sweep a.ipynb:Rows --count 3 --out found --json", {"a.ipynb": notebook(*cells)})
    assert json.loads(done.stdout.splitlines()[-1])["cases"] == 3, done.stderr


def test_a_fence_in_a_docstring_is_never_the_program(run):
    text = f'"""For example:\n{page(IMPORTS + ROWS + START + RIGHT)}"""\nx = = 1\n'
    assert run("prove -", input=text).returncode == 2


@pytest.mark.parametrize(
    "cell",
    [
        "sch.parallel(k) and so on",
        "if True:\n\u00a0\u00a0sch.parallel(k)",
        'get_ipython().run_line_magic("time", "sch.parallel(k)")',
        'sch.mod["main"] = other',
        "sch.state.replace(old, new)",
        "if timed(): sch.parallel(k)",
        "try:\n    sch.parallel(k)\nexcept Exception:\n    pass",
        "helpers.finish(sch)",
        "sch.split(k, [None, np.random.randint(4)])",
        "sch.split(k, [3, 3])",
        "sch.tile(k)",
        "for loop in pick([i, k]): sch.parallel(loop)",
        "trace.apply_to_schedule(sch, False)",
    ],
)
def test_a_step_that_is_not_followed_makes_its_schedule_unknown(verdicts, cell):
    text = notebook(IMPORTS, ROWS, START + RIGHT, cell, START + RIGHT)
    assert verdicts(text, "a.ipynb") == ["unknown", "proved"]


@pytest.mark.parametrize(
    "cell",
    [
        "Rows = some_pass(Rows)\n" + START + RIGHT,
        'Rows["main"] = other\n' + START + RIGHT,
        "Rows.update_func(name, other)\n" + START + RIGHT,
        "if has_gpu():\n    s = tvm.s_tir.Schedule(Rows)\n    s.parallel(s.get_loops('fold')[1])",
        "s = tuned()\ns.parallel(s.get_loops('fold')[1])",
        "class Rule(Base):\n    def apply(self, f):\n        s = tvm.s_tir.Schedule(f)\n        s.unroll(x)",
        "def tiled(sch, n):\n    sch.split(sch.get_loops('fold')[0], [None, n])",
    ],
)
def test_a_schedule_that_is_not_followed_is_reported(verdicts, cell):
    first, *others = verdicts(IMPORTS + ROWS + START + RIGHT + cell + "\n")
    assert (first, set(others)) == ("proved", {"unknown"})


@pytest.mark.parametrize(
    "cell",
    [
        "lib.rewrite(Rows)",
        "lib.rewrite(modules={'first': [Rows]})",
        "if has_gpu(): lib.rewrite(Rows)",
        "modules = [Rows]\nmodules[0]['main'] = other",
        "modules = [Rows]\nif has_gpu(): modules[0].update_func(name, other)",
        "for module in [Rows]:\n    if has_gpu(): module['main'] = other",
        "del Rows['main']",
        "Rows.__setitem__('main', other)",
        "tvm.IRModule.update(Rows, other)",
        "Rows = tvm.IRModule({'main': Rows['main']})\nlib.rewrite(Rows)",
        "tvm.s_tir.dlight.ApplyDefaultSchedule(rule)(Rows)",
        "passes = tvm.transform.Sequential([mine])\nif has_gpu(): passes(Rows)",
    ],
)
def test_a_module_that_may_be_changed_in_place_is_not_taken_for_its_text(run, cell):
    done = run("prove a.py", {"a.py": f"{IMPORTS}import lib\n{ROWS}{cell}\n{START}{RIGHT}"})
    assert done.returncode == 3 and "may change the module in place" in done.stdout


@pytest.mark.parametrize(
    "cell",
    [
        "lib.rewrite(sch.mod)",
        "if has_gpu(): lib.rewrite(sch.mod)",
        "if has_gpu(): sch.mod['main'] = other",
        "if has_gpu(): sch.mod.update(other)",
        "module = sch.mod\nmodule.update(other)",
    ],
)
def test_a_schedule_is_changed_with_its_module(verdicts, cell):
    assert verdicts(f"{IMPORTS}import lib\n{ROWS}{START}{cell}\n{RIGHT}") == ["unknown"]


def test_showing_and_building_leave_a_module_as_it_is(verdicts):
    uses = """\
print(M, type(M), f"{M}", M.script(), M.attrs)
M.show()
M
display(M)
IPython.display.display(M, IPython.display.Code(M.script(), language="python"))
lib.highlight(M.script())
lib.inspect(M["main"])
tvm.build(M, target="llvm")["main"](a, b)
tvm.ir.assert_structural_equal(M, other)
if has_gpu():
    M.show()
    built = tvm.compile(M, target="cuda")
"""
    text = f"{IMPORTS}import IPython, lib\n{ROWS}{uses.replace('M', 'Rows')}{START}{RIGHT}"
    assert verdicts(text + uses.replace("M", "sch.mod")) == ["proved"]


def test_a_parameter_may_be_declared_by_the_function_behind_t_buffer(run):
    spelt = ROWS.replace('T.Buffer((6, 10), "float32")', 'T.buffer(shape=(6, 10), dtype="float32")')
    assert run("prove a.py b.py", {"a.py": IMPORTS + ROWS, "b.py": IMPORTS + spelt}).returncode == 0
    assert run("check c.py", {"c.py": IMPORTS + spelt.replace("=(6, 10)", "=(6, 9)")}).returncode == 1


def test_the_summary_counts_schedules(run):
    text = IMPORTS + ROWS + ROWS.split("\n", 2)[2].replace("main", "other") + (START + RIGHT) * 2
    assert "proved: 2 schedules: 2 proved" in run("prove a.py", {"a.py": text}).stdout
    text += 'sch.work_on("other")\nsch.parallel(sch.get_loops("fold")[0])\n'
    assert "proved: 3 functions of 2 schedules: 3 proved" in run("prove a.py", {"a.py": text}).stdout


@pytest.mark.parametrize("call", ["[spread(n) for n in loops()]", "pool.map(spread, [1])"])
def test_further_calls_of_a_schedule_function_are_reported(verdicts, call):
    function = "def spread(n):\n    s = tvm.s_tir.Schedule(Rows)\n    s.parallel(s.get_loops('fold')[n])\n"
    assert verdicts(IMPORTS + ROWS + function + f"spread(0)\n{call}\n") == ["proved", "unknown"]


def test_a_definition_that_does_not_parse_hides_the_earlier_one(verdicts):
    broken = ROWS.replace("T.init():", "T.init()")
    assert verdicts(notebook(IMPORTS, ROWS, broken, START + RIGHT), "a.ipynb") == ["unknown"]
    assert verdicts(page(IMPORTS, ROWS, "for i in range(6):\n^^^ like so", START + RIGHT), "a.md") == [
        "proved"
    ]


def test_each_schedule_has_the_program_that_is_in_force(verdicts):
    racing = ROWS.replace("y[vi] + x", "y[0] + x")
    assert verdicts(IMPORTS + ROWS + START + RIGHT + racing + START + RIGHT) == [
        "proved",
        "refuted",
        "proved",
    ]
    steps = "sch = tvm.s_tir.Schedule({})\nsch.parallel(sch.get_loops('copy')[0])\n"
    programs = (
        "f",
        'tvm.IRModule({"main": g.with_attr("global_symbol", "main")})',
        "tvm.IRModule.from_expr(f)",
    )
    text = IMPORTS + FACTORY + "f = make(8)\ng = make(7)\n" + "".join(map(steps.format, programs))
    assert verdicts(text) == ["proved", "refuted", "proved"]


def test_copies_and_continuations_are_schedules_of_their_own(verdicts):
    start = IMPORTS + ROWS + START + "sch.reorder(k, i)\n"
    assert verdicts(start + "trial = sch.copy()\ntrial.parallel(k)\n" + RIGHT) == ["proved", "refuted"]
    again = "sch = tvm.s_tir.Schedule(sch.mod)\nsch.parallel(sch.get_loops('fold')[0])\n"
    assert verdicts(start + again) == ["proved", "refuted"]


def test_schedules_in_another_file_pick_their_programs(run):
    other = ROWS.replace("Rows", "Other").replace("main", "other").replace("fold", "sum")
    script = START + RIGHT + START.replace("Rows", "Other").replace("fold", "sum") + WRONG
    done = run("prove a.py --schedule s.py --json", {"a.py": IMPORTS + ROWS + other, "s.py": script})
    assert [each["verdict"] for each in json.loads(done.stdout)["functions"]] == ["proved", "refuted"]


def test_an_intrinsic_that_the_file_registers_is_used(verdicts):
    def function(name, term):
        return f"""
@T.prim_func(s_tir=True)
def {name}(a: T.handle, b: T.handle):
    A = T.match_buffer(a, (8,), "float32", offset_factor=1)
    B = T.match_buffer(b, (8,), "float32", offset_factor=1)
    with T.sblock("root"):
        T.reads(A[0:8])
        T.writes(B[0:8])
        for i in range(8):
            with T.sblock("copy"):
                vi = T.axis.spatial(8, i)
                B[vi] = {term}
"""

    steps = 'sch = tvm.s_tir.Schedule(make(8))\nsch.tensorize(sch.get_loops("copy")[0], "copy8")\n'
    for term, verdict in ("A[vi]", "proved"), ("A[7 - vi]", "refuted"):
        intrinsic = function("desc", "A[vi]") + function("impl", term)
        register = 'tvm.s_tir.TensorIntrin.register("copy8", desc, impl)\n'
        assert verdicts(IMPORTS + FACTORY + intrinsic + register + steps) == [verdict]


TENSORS = """\
import tvm
from tvm import te
A = te.placeholder((6, 10), "float16", name="A")
B = te.placeholder((10, 4), name="B")
k, r = te.reduce_axis((1, 10), "k"), te.reduce_axis((0, 4))
Y = te.compute((6, 4), lambda i, j: te.sum(A[i, k].astype("float32") * B[k, j], axis=k), name="Y")
M = te.compute((6,), lambda i: te.max(Y[i, r], axis=[r]))
C = te.compute(Y.shape, lambda *at: te.if_then_else(at[1] == 0, te.max(Y[at], 0) * 0.1, M[at[0]]), name="C")
f = te.create_prim_func([A, B, C]).with_attr({"global_symbol": "f"})
"""


def test_tensor_expressions_give_the_program_that_tvm_makes(run, verdicts):
    steps = 'sch = tvm.s_tir.Schedule(tvm.IRModule({{"f": f}}))\nsch.parallel(sch.get_loops("Y")[{}])\n'
    assert verdicts(TENSORS + steps.format(1) + steps.format(2)) == ["proved", "refuted"]
    pytest.importorskip("tvm")
    names = {}
    exec(TENSORS, names)
    assert run("prove a.py:f tvm.py --exact", {"tvm.py": names["f"].script()}).returncode == 0


def test_a_schedule_may_stand_where_after_does(run):
    assert run("prove a.py s.py", {"a.py": IMPORTS + ROWS, "s.py": START + WRONG}).returncode == 1


def test_arguments_come_from_size_or_from_a_call(run):
    done = run("check a.py", {"a.py": IMPORTS + FACTORY})
    assert done.returncode == 3 and "--size n=VALUE" in done.stdout
    for flags, status in ("n=8", 0), ("n=7", 1), ("n=8 --size step=2", 1), ("n=8 --size m=1", 2):
        assert run(f"check a.py --size {flags}").returncode == status
    assert run("check a.py:make(16,2)").returncode == 0
    assert run("prove a.py:make(16,2) a.py:make(16)").returncode == 1
    assert "float32[9]" in run("run a.py --size n=9 --target interp").stdout
    # The file's own call is never overruled in silence.
    assert run("check b.py --size n=7", {"b.py": IMPORTS + FACTORY + "f = make(8)\n"}).returncode == 2


def test_a_schedule_functions_arguments_come_from_size(run, verdicts):
    script = "def spread(sch, loop):\n    sch.parallel(sch.get_loops('fold')[loop])\n"
    files = {"a.py": IMPORTS + ROWS, "s.py": script}
    assert "--size" in run("prove a.py --schedule s.py", files).stderr
    for loop, verdict in enumerate(["proved", "refuted"]):
        assert run(f"prove a.py --schedule s.py --size loop={loop}").returncode == STATUS[verdict]
        assert verdicts(IMPORTS + ROWS + script, flags=f"--size loop={loop}") == [verdict]


# Each pair was built and run with apache-tvm-tirx 0.1.0a4, or compared in its printing.
@pytest.mark.parametrize(
    ("tirx", "meaning"),
    [
        ("s = A[0]\n    for i in range(4):\n        s = s + A[1]\n        D[i] = s", "D[{i}] = A[0] + A[1]"),
        (
            "s: T.float32 = A[0]\n    for i in range(4):\n        D[i] = s\n        s = A[1]",
            "D[{i}] = A[{i} > 0]",
        ),
        ("for i in range(4):\n        D[i] = D[i] * 0.1", "D[{i}] = D[{i}] * T.float64(0.10000000149011612)"),
        ("for i in range(4):\n        D[i] = A[i] * T.float16(0.1)", "D[{i}] = A[{i}] * 0.0999755859375"),
    ],
)
def test_the_tirx_spelling_has_its_own_variables_and_literals(run, tirx, meaning):
    signature = 'def f(A: T.{0}((4,), "float32"), D: T.{0}((4,), "float64")):\n    '
    header = "from tvm_tirx.script import tirx as T\n@T.function\n" + signature.format("Tensor")
    body = "\n    ".join(meaning.replace("{i} > 0", str(min(i, 1))).format(i=i) for i in range(4))
    current = IMPORTS + "@T.prim_func\n" + signature.format("Buffer")
    files = {"tirx.py": header + tirx, "meaning.py": current + body, "tvm.py": current + tirx}
    assert run("prove meaning.py tirx.py", files).returncode == 0
    assert run("prove meaning.py tvm.py").returncode == (0 if "s: T" in tirx else 1)


def graph(body, arguments="", result="tensor<2x3xf32>"):
    ending = "results %y : " + result.split(" {")[0]
    return f"nv_tensor_ir.graph @g({arguments}) -> ({result}) {{\n{body}\n  {ending}\n}}\n"


def test_a_constant_list_is_in_row_major_order_and_accum_is_added(run):
    body = """
  %l = constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %r = constant dense<[[1.0, 2.0, 3.0]]> : tensor<1x3xf32>
  %c = constant dense<[[10.0, 20.0, 30.0], [40.0, 50.0, 50.0]]> : tensor<2x3xf32>
  %y = matmul(%l, %r) accum(%c : tensor<2x3xf32>) : (tensor<2x1xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>"""
    for target in "interp", "cpu", "tile-sim":
        assert (
            "= 11, 22, 33, 42, 54, 56" in run(f"run g.mlir --target {target}", {"g.mlir": graph(body)}).stdout
        )
    short = graph(body.replace("[40.0, 50.0, 50.0]", "[40.0, 50.0]"))
    assert "do not have the shape" in run("fuse g.mlir", {"g.mlir": short}).stderr


def test_an_extent_must_fit_its_pitch(run):
    pitched = 'tensor<6x?xf32> {nv_tensor_ir.stride = "(64,1)"}'
    files = {"g.mlir": graph("%y = abs %x : tensor<6x?xf32>", f"%x: {pitched}", pitched)}
    assert run("run g.mlir --size n=64 --target tile-sim", files).returncode == 0
    assert run("run g.mlir --size n=65 --target tile-sim").returncode == 2
    assert "assuming: n <= 64" in run("fuse g.mlir").stderr


def test_a_mistake_costs_only_its_part_of_a_graph_file(run):
    right = graph("%y = abs %x : tensor<2x3xf32>", "%x: tensor<2x3xf32>")
    text = "// -----\n".join([right, right.replace("abs %x", "abs %z"), right.replace(":", "", 1), right])
    done = run("fuse g.mlir --json", {"g.mlir": text})
    record = json.loads(done.stdout)
    assert (done.returncode, record["verdict"]) == (3, "unknown")
    assert [each["name"] for each in record["graphs"]] == ["g", "g.4"]
    assert [each["reason"].split(":")[1] for each in record["unfused"]] == ["7", "11"]
    assert run("fuse a.md", {"a.md": page(right, right, language="mlir")}).returncode == 0


def test_the_last_step_of_a_coupled_reduction_is_not_taken_for_another(run):
    case = FILES / "graph-coupled-reduction-dynamic/graph.mlir"
    kernel = run(["fuse", case]).stdout
    for old, new in (
        ("in range(n)", "in range(T.max(n - 1, 1))"),
        ("result0_tile[i0] = T.float32(0.0)", "result0_tile[i0] = T.float32(1.0)"),
    ):
        assert old in kernel
        assert run(["prove", case, "k.py"], {"k.py": kernel.replace(old, new)}).returncode == 1


def test_python_proves_a_file_and_names_its_parts():
    import tirproof

    assert len(tirproof.prove(LESSON, scheduler="tirproof").functions) == 3
    assert (
        tirproof.prove(FILES / "several-schedules-in-a-file-wrong/homework.py", scheduler="tirproof").verdict
        == "refuted"
    )
    assert tirproof.check(f"{FILES}/factory-without-a-call/kernel.py:make_scale(64, 16)")
    assert not tirproof.check(f"{FILES}/factory-without-a-call/kernel.py:make_scale(60, 16)")


@pytest.mark.parametrize(("second", "status"), [("tvm.s_tir.Schedule(first.mod)", 1), ("first.copy()", 0)])
def test_only_a_copy_works_on_the_same_function(run, second, status):
    other = ROWS.split("\n", 2)[2].replace("main", "other").replace("10", "1")
    text = f"""{IMPORTS}{ROWS}{other}first = tvm.s_tir.Schedule(Rows)
first.work_on("other")
sch = {second}
sch.parallel(sch.get_loops("fold")[1])
"""
    assert run("prove a.py --scheduler tirproof --lowering tirproof", {"a.py": text}).returncode == status


def test_the_steps_of_an_unmodelled_main_go_to_no_other_function(run):
    other = ROWS.split("\n", 2)[2].replace("main", "other")
    unmodelled = '        T.evaluate(T.call_llvm_intrin("int32", "llvm.unheard", 0))\n'
    steps = START.splitlines(keepends=True)[1] + RIGHT
    files = {"a.py": IMPORTS + ROWS + unmodelled + other + START + RIGHT, "steps.py": steps}
    files["whole.py"] = START + RIGHT
    for command in ("prove a.py", "prove a.py --schedule steps.py", "prove a.py --schedule whole.py"):
        done = run(command, files)
        assert done.returncode == 3 and "llvm.unheard" in done.stdout + done.stderr
