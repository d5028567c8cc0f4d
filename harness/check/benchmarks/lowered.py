"""Proves what TVM's passes make of the corpus, and times that. It prints Markdown.

The exit status is 1 if a figure misses its target. Run it from the repository root, with a Python that has
apache-tvm and finds the package `tirproof`. All times are CPU times of this process. A proof's time includes
reading both texts, and not TVM's making them.
"""

import argparse
import json
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import tvm
from tvm import relax, te
from tvm.ir.instrument import pass_instrument
from tvm.relax.frontend import nn

import tirproof
import tirproof.tvm
from tirproof.tvm._recorder import Form, Recorder

CASES = Path("corpora/cases")
FAMILIES = ("tuned-cpu", "tuned-gpu", "dlight")
TARGETS = {"llvm": {"kind": "llvm"}, "cuda": {"kind": "cuda", "arch": "sm_80"}}

Result = TypeVar("Result")


class Proof(NamedTuple):
    name: str
    target: str
    verdict: tirproof.Verdict
    seconds: float


class LastForm(Exception):
    """Ends a build at SplitHostDevice."""


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.process_time()
    result = work()
    return result, time.process_time() - start


def target_of(name: str) -> Any:
    return tvm.target.Target(TARGETS[name], host="llvm")


def forms_of(function: Any, target: str) -> list[Form]:
    """Up to the last form, or none if TVM fails before that."""
    recorder = Recorder()

    @pass_instrument
    class Hooks:
        run_after_pass = staticmethod(recorder.run_after_pass)

        def run_before_pass(self, module: Any, info: Any) -> None:
            recorder.run_before_pass(module, info)
            if recorder.split:
                raise LastForm

    module = tvm.IRModule({"main": function.with_attr("global_symbol", "main")})
    try:
        with tvm.transform.PassContext(instruments=[Hooks()]):
            tvm.compile(module, target_of(target))
    except Exception:  # noqa: BLE001
        return recorder.forms["main"] if recorder.split else []
    raise RuntimeError("TVM's pipeline never split host from device")


def parsed(program: tirproof.Program) -> Any:
    """Our printing is in the one dialect that this TVM reads."""
    made = tvm.script.from_source(program.script())
    return next(iter(made.functions.values())) if isinstance(made, tvm.IRModule) else made


def right_cases(every: int) -> Iterator[Path]:
    for family in FAMILIES:
        for folder in sorted((CASES / family).iterdir())[::every]:
            if json.loads((folder / "case.json").read_text())["expect"] == "proved":
                yield folder


def prove(name: str, target: str, before: str, after: str, **options: Any) -> Proof:
    return Proof(name, target, *timed(partial(tirproof.prove, before, after, **options)))


def prove_steps(name: str, target: str, forms: list[Form], timeout: float) -> Iterator[Proof]:
    """One for each pass that changes the body. Barriers are assumed until ThreadSync is done."""
    changed = [
        form
        for earlier, form in pairwise(forms)
        if not form.function.body.same_as(earlier.function.body) or form.synced != earlier.synced
    ]
    texts = [form.text() for form in (forms[0], *changed)]
    for form, (before, after) in zip(changed, pairwise(texts), strict=True):
        if before != after:
            step = f"{name}, {form.name}"
            yield prove(step, target, before, after, timeout=timeout, assume_barriers=not form.synced)


def product(size: int, target: str) -> tuple[str, str]:
    """A product of square matrices, and the last form of a tiled and unrolled schedule for it."""
    a, b, k = te.placeholder((size, size)), te.placeholder((size, size)), te.reduce_axis((0, size))
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], k), name="C")
    function = te.create_prim_func([a, b, c]).with_attr("global_symbol", "main")
    module = tvm.IRModule({"main": function})
    if target == "cuda":
        dlight = tvm.s_tir.dlight
        with target_of(target):
            module = dlight.ApplyDefaultSchedule(dlight.gpu.Matmul())(module)
    else:
        schedule = tvm.s_tir.Schedule(module)
        block = schedule.get_sblock("C")
        tiles = zip(schedule.get_loops(block), (4, 16, 8), strict=True)
        (i0, i1), (j0, j1), (k0, k1) = (schedule.split(loop, [None, tile]) for loop, tile in tiles)
        schedule.reorder(i0, j0, k0, k1, i1, j1)
        schedule.parallel(i0)
        schedule.vectorize(j1)
        schedule.annotate(j0, "pragma_auto_unroll_max_step", 64)
        schedule.annotate(j0, "pragma_unroll_explicit", 1)
        schedule.decompose_reduction(block, k0)
        module = schedule.mod
    return function.script(), forms_of(module["main"], target)[-1].text()


def product_seconds(target: str) -> list[float]:
    """At 4096^3 and at 128^3: the medians of interleaved runs."""
    pairs = [product(size, target) for size in (4096, 128)]
    runs = [[prove("product", target, *pair) for pair in pairs] for _ in range(15)]
    for proof in runs[0]:
        if not proof.verdict:
            raise tirproof.NotProved(proof.verdict)
    return [statistics.median(proof.seconds for proof in size) for size in zip(*runs, strict=True)]


def transformer() -> Any:
    """Two pre-norm layers of width 256 with four heads, for any number of tokens."""
    width, heads, words = 256, 4, 1000

    class Layer(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x: Any) -> Any:
            q, k, v = (
                nn.permute_dims(part.reshape(x.shape[0], heads, width // heads), [1, 0, 2])
                for part in nn.split(self.qkv(self.first(x)), 3, -1)
            )
            weights = nn.softmax(nn.matmul(q, nn.permute_dims(k, [0, 2, 1])) * (width // heads) ** -0.5)
            x = x + self.out(nn.permute_dims(nn.matmul(weights, v), [1, 0, 2]).reshape(*x.shape))
            return x + self.down(nn.gelu(self.up(self.second(x))))

    class Model(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            self.table, self.layers = nn.Embedding(words, width), nn.ModuleList([Layer(), Layer()])
            self.norm, self.head = nn.RMSNorm(width, -1, bias=False), nn.Linear(width, words)

        def forward(self, ids: Any) -> Any:
            x = self.table(ids)
            for layer in self.layers:
                x = layer(x)
            return self.head(self.norm(x))

    return Model().export_tvm({"forward": {"ids": nn.spec.Tensor(["n"], "int32")}})[0]


def gate_seconds(name: str, runs: int) -> tuple[float, float, tirproof.tvm.Report]:
    """TVM's build and the gate's, each at its fastest of interleaved runs, after one of TVM's to warm up."""
    target = target_of(name)

    def build(compile: Callable[..., Any]) -> tuple[Any, float]:
        module, pipeline = transformer(), relax.get_default_pipeline(target)
        return timed(partial(compile, module, target, relax_pipeline=pipeline))

    build(tvm.compile)
    with warnings.catch_warnings(action="ignore"):
        both = [(build(tvm.compile), build(partial(tirproof.tvm.compile, collect=True))) for _ in range(runs)]
    return min(own[1] for own, _ in both), min(gated[1] for _, gated in both), both[0][1][0].report


class Table:
    def __init__(self) -> None:
        self.all_met = True
        print("| Measure | Value |\n|---|--:|")

    def row(self, measure: str, value: str, target: str = "", met: bool = True) -> None:
        print(f"| {measure} | {value} |", flush=True)
        if not met:
            print(f"{measure} misses its target of {target}", file=sys.stderr)
        self.all_met &= met

    def rates(self, what: str, proofs: list[Proof], share: float) -> None:
        for target in ("both", *TARGETS):
            own = [proof for proof in proofs if target in ("both", proof.target)]
            proved = sum(bool(proof.verdict) for proof in own)
            value = f"{proved} of {len(own)}, {proved / max(len(own), 1):.1%}"
            if target == "both":
                self.row(f"Proved {what}", value, f"{share:.0%}", proved >= share * len(own))
            else:
                self.row(f"... for `{target}`", value)
        seconds = [proof.seconds for proof in proofs]
        median, ninth = statistics.median(seconds), statistics.quantiles(seconds, n=10)[-1]
        self.row("... the median time", f"{median * 1e3:.1f} ms", "50 ms", median <= 0.05)
        self.row("... nine in ten take under", f"{ninth * 1e3:.0f} ms", "2000 ms", ninth < 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take only every N-th case")
    parser.add_argument("--steps-every", type=int, default=3, help="prove the steps of every N-th of those")
    parser.add_argument("--timeout", type=float, default=10, help="seconds for one proof")
    parser.add_argument("--builds", type=int, default=3, help="how often to build the transformer")
    options = parser.parse_args()

    whole: list[Proof] = []
    steps: list[Proof] = []
    refused: list[str] = []
    for number, folder in enumerate(right_cases(options.every)):
        name, after = f"{folder.parent.name}/{folder.name}", tirproof.Program(folder / "after.py")
        target = "cuda" if "threadIdx" in after.script() else "llvm"
        forms = forms_of(parsed(after), target)
        if not forms:
            refused.append(name)
            continue
        before = (folder / "before.py").read_text()
        whole.append(prove(name, target, before, forms[-1].text(), timeout=options.timeout))
        if number % options.steps_every == 0:
            steps += prove_steps(name, target, forms, options.timeout)

    table = Table()
    table.rates("end to end", whole, 0.9)
    table.rates("single steps", steps, 0.97)
    for target in TARGETS:
        large, small = product_seconds(target)
        measure = (
            f"A product of 4096^3 against 128^3, for `{target}` ({large * 1e3:.1f} ms, {small * 1e3:.1f} ms)"
        )
        table.row(measure, f"{large / small:.2f}x", "1.5x", large <= 1.5 * small)
    for target in TARGETS:
        own, gated, report = gate_seconds(target, options.builds)
        measure = (
            f"What the gate adds to the transformer's build, for `{target}` ({own:.2f} s, {gated:.2f} s)"
        )
        table.row(measure, f"{gated / own - 1:.0%}", "50%", gated <= 1.5 * own)
        proved = sum(map(bool, report.verdicts.values()))
        table.row("... functions proved", f"{proved} of {len(report.verdicts)}", "all", bool(report))

    print(f"\nTVM {tvm.__version__} reaches no last form for: {', '.join(refused) or 'none'}.")
    if failures := [proof for proof in whole + steps if not proof.verdict]:
        print("\n| Not proved | Verdict | Why |\n|---|---|---|")
    for name, _, verdict, _ in failures:
        print(f"| {name} | {verdict.verdict} | {verdict.doubt or verdict.fault} |")
    return 0 if table.all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
