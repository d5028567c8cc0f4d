"""The cost of calling a kernel from Python, as a Markdown table. Exits with 1 past 2 microseconds."""

import statistics
import sys
import timeit
from collections.abc import Callable

import numpy as np

import tirproof
from tirproof import te

MOST_MICROSECONDS = 2
CALLS = 20_000
REPETITIONS = 15

SCALE = """
@T.prim_func
def scale(A: T.Buffer((4, 4), "float32"), x: T.float32, B: T.Buffer((4, 4), "float32")):
    for i, j in T.grid(4, 4):
        B[i, j] = A[i, j] * x
"""


def adder(inputs: int, symbolic: bool) -> tirproof.Library:
    shape = (te.var("n") if symbolic else 4, 4)
    first, *rest = [te.placeholder(shape, "float32", name=f"X{i}") for i in range(inputs)]
    total = te.compute(shape, lambda i, j: sum((each[i, j] for each in rest), first[i, j]), name="Y")
    return tirproof.build(te.create_prim_func([first, *rest, total]))


def main() -> int:
    a, b, c, d, e, f = np.ones((6, 4, 4), "float32")
    static, symbolic, wide, scale = adder(2, False), adder(2, True), adder(5, False), tirproof.build(SCALE)
    cases: dict[str, Callable[[], object]] = {
        "Three arrays": lambda: static(a, b, c),
        "Three arrays with a symbolic size": lambda: symbolic(a, b, c),
        "Six arrays": lambda: wide(a, b, c, d, e, f),
        "Two arrays and a scalar": lambda: scale(a, 2.0, c),
        "For comparison, `np.add(a, b, out=c)`": lambda: np.add(a, b, out=c),
    }
    batches = [[timeit.timeit(call, number=CALLS) for call in cases.values()] for _ in range(REPETITIONS)]
    medians = [statistics.median(times) / CALLS * 1e6 for times in zip(*batches, strict=True)]
    print("| Call | Microseconds |\n|---|---|")
    for name, median in zip(cases, medians, strict=True):
        print(f"| {name} | {median:.2f} |")
    return int(max(medians[:-1]) > MOST_MICROSECONDS)


if __name__ == "__main__":
    sys.exit(main())
