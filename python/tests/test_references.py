"""A live Python function as the reference. Each verdict is also checked by calling the function."""

import ast
import functools
import linecache
import math
import runpy

import numpy as np
import pytest
from numpy import maximum as larger

import tirproof
from tirproof import te

FACTOR = 2


@functools.cache
def doubled(name="main"):
    a = te.placeholder((4,), "float32", name="A")
    b = te.compute((4,), lambda i: te.max(a[i] * 2, 0), name="B")
    return te.create_prim_func([a, b]).with_attr({"global_symbol": name})


def judged(reference, name="main"):
    verdict = tirproof.prove(reference, doubled(name))
    a = np.array([-1, 0.5, 3, 7], "float32")
    agrees = np.array_equal(reference(a), np.maximum(a * 2, 0))
    assert verdict.verdict == ("proved" if agrees else "refuted"), verdict
    return bool(verdict)


def scale(a):
    return a * FACTOR


def with_helper(a: np.ndarray) -> np.ndarray:
    """Says nothing."""
    assert len(a) == 4
    return larger(scale(a), 0)


def test_globals_and_helpers_count_as_they_stand_now(monkeypatch):
    assert judged(with_helper)
    monkeypatch.setitem(globals(), "FACTOR", 3)
    assert not judged(with_helper)


@pytest.mark.parametrize(("factor", "right"), [(2, True), (np.float32(2), True), (2.5, False)])
def test_closures_and_defaults(factor, right):
    floor, kind, lowest = (0, 1), np.float32, -math.inf

    def closure(a):
        out = np.empty(4, dtype=kind)
        for i in range(4):
            out[i] = max(a[i] * factor, floor[0])
        return out

    def times(a, k=factor, *, zero=0.0):
        return np.maximum(a * k, zero)

    assert judged(closure) == right
    factor = 5
    assert judged(lambda a: times(a)) == right
    assert not judged(lambda a: np.maximum(a * 2, lowest))


def test_lambdas_on_one_line_are_told_apart():
    right, wrong = lambda a: np.maximum(a * 2, 0), lambda a: np.maximum(a * 3, 0)
    assert judged(right) and not judged(wrong)
    assert judged((lambda k: lambda a: np.maximum(a * k, 0))(2))


def test_a_helper_or_a_wrapped_function_is_never_taken_for_the_reference():
    def main(a):
        return np.maximum(a * 2, 0)

    assert not judged(lambda a: main(a) + 1)
    assert not judged(functools.wraps(main)(lambda a: main(a) + 1))
    with pytest.raises(tirproof.InputError, match="does not fit"):
        tirproof.prove(lambda a, b, c: main(a), doubled())


def test_a_shadowed_builtin_means_what_shadows_it():
    max = np.minimum
    assert not judged(lambda a: max(a * 2, 0))


def test_what_cannot_be_read_is_an_error():
    weights = np.full(4, 2, "float32")
    with pytest.raises(tirproof.InputError, match=r"`weights`.*an array must be an argument"):
        tirproof.prove(lambda a: np.maximum(a * weights, 0), doubled())
    with pytest.raises(tirproof.InputError, match="has not kept the text"):
        tirproof.prove(eval("lambda a: a"), doubled())
    assert tirproof.prove(lambda a: np.einsum("i->i", a), doubled()).verdict == "unknown"


def test_a_file_that_changed_since_it_was_loaded_proves_nothing(tmp_path):
    file = tmp_path / "reference.py"
    file.write_text("import numpy as np\n\n\ndef f(a): return np.maximum(a * 3, 0)\n")
    reference = runpy.run_path(str(file))["f"]
    assert not judged(reference)
    file.write_text(file.read_text().replace("3", "2"))
    linecache.clearcache()
    with pytest.raises(tirproof.InputError, match="load it again"):
        tirproof.prove(reference, doubled())


def test_a_notebooks_function_and_the_line_of_its_fault(monkeypatch):
    cell = "import numpy as np\n\ndef f(a):\n    out = np.empty_like(a)\n    out[4] = 0\n    return out\n"
    monkeypatch.setitem(linecache.cache, "<cell>", (len(cell), None, cell.splitlines(True), "<cell>"))
    names = {}
    for statement in ast.parse(cell).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), names)
    with pytest.raises(tirproof.NotProved, match=r"outside its shape.*<cell>:5"):
        tirproof.assert_equivalent(names["f"], doubled())


def test_it_stands_for_one_function_of_a_module_or_for_a_schedule():
    sch = tirproof.Schedule(doubled())
    sch.split(sch.get_loops("B")[0], [2, 2])
    assert tirproof.prove(with_helper, sch)
    module = doubled("first").script() + doubled("second").script()
    assert [each["name"] for each in tirproof.prove(with_helper, module, function="second").functions] == [
        "second"
    ]
    with pytest.raises(tirproof.InputError, match="first, second"):
        tirproof.prove(with_helper, module)
