"""Applies a sweep's actions with real TVM.

`tirproof sweep --scheduler tvm` holds this text, and runs it with a socket on descriptor 3. Each request and
each reply is a line of JSON. A request has "task", "program", "intrinsics", "actions" (see detail/action.h)
and "inputs". A reply that is a string is an error, and null is a crash.
"""

import contextlib
import ctypes
import functools
import importlib
import json
import linecache
import os
import signal
import tempfile
from typing import Any, TextIO

SOCKET = 3
PR_SET_PDEATHSIG = 1
# Elements on either side of each array, so that a write outside it shows.
MARGIN = 1024

tvm: Any = None


@functools.lru_cache(maxsize=1024)
def parse(program: str) -> Any:
    return tvm.script.from_source(program, {"T": tvm.script.tirx})


@functools.cache
def register(intrinsics: str) -> None:
    # TVMScript's decorator looks for the text of the function that it is given.
    linecache.cache["intrinsics"] = (len(intrinsics), None, intrinsics.splitlines(True), "intrinsics")
    exec(compile(intrinsics, "intrinsics", "exec"), {"__name__": "__main__"})


def kinship(a: str, b: str) -> float:
    return float("inf") if a == b else len(os.path.commonprefix([a, b]))  # noqa: RUF071


def find_block(schedule: Any, name: str) -> Any:
    try:
        return schedule.get_sblock(name)
    except tvm.s_tir.ScheduleError:
        blocks = schedule.get_child_blocks(schedule.get_sblock("root"))
        return max(blocks, key=lambda block: kinship(name, schedule.get(block).name_hint))


def resolve(schedule: Any, value: Any, previous: Any) -> Any:
    if isinstance(value, list):
        items = [resolve(schedule, item, previous) for item in value]
        return tuple(items) if items and items[0] in ("read", "write") else items
    if not isinstance(value, dict):
        return value
    if "previous" in value:
        return previous
    if "map" in value:
        return eval(value["map"], {"__builtins__": {}})
    block = find_block(schedule, value["block"])
    if "loop" not in value:
        return block
    loops = schedule.get_loops(block)

    def likeness(depth: int) -> tuple[float, int]:
        return kinship(value["loop"], schedule.get(loops[depth]).loop_var.name), -abs(depth - value["depth"])

    return loops[max(range(len(loops)), key=likeness)]


def apply(program: Any, actions: list[Any], refused: frozenset[int] = frozenset()) -> tuple[Any, list[str]]:
    schedule = tvm.s_tir.Schedule(program, seed=1, error_render_level="none")
    function, previous, fates = schedule.mod["main"], None, []
    for index, (primitive, arguments, keywords) in enumerate(actions):
        fate = "refused"
        if index not in refused:
            with contextlib.suppress(Exception):
                previous = getattr(schedule, primitive)(*resolve(schedule, arguments, previous), **keywords)
                fate = "applied"
        earlier, function = function, schedule.mod["main"]
        if not function.same_as(earlier):
            # TVM may refuse a step that it has half done. And a parameter must keep its layout.
            if fate == "refused" or (
                primitive == "transform_layout" and not same_parameters(earlier, function)
            ):
                return apply(program, actions, refused | {index})
            fate = "changed"
        fates.append(fate)
    return schedule, fates


def same_parameters(a: Any, b: Any) -> bool:
    return all(old.same_as(new) for old, new in zip(a.params, b.params, strict=True))


def printed_trace(schedule: Any) -> str:
    try:
        return f"{schedule.trace.simplified(remove_postproc=False)}\n"
    except Exception:  # noqa: BLE001
        return ""


def run(module: Any, inputs: list[Any]) -> list[Any]:
    """The arguments afterwards, each with its margins."""
    numpy = importlib.import_module("numpy")
    executable = tvm.compile(module, target="llvm")
    padded, arguments = [], []
    for dtype, shape, values in inputs:
        array = numpy.array(values, "float64").astype(dtype)
        whole = numpy.full(array.size + 3 * MARGIN, 77, dtype)
        start = MARGIN + -whole.ctypes.data % 64 // whole.itemsize
        whole[start : start + array.size] = array
        padded.append(whole[start - MARGIN : start + array.size + MARGIN])
        arguments.append(tvm.runtime.from_dlpack(whole[start : start + array.size].reshape(shape)))
    executable(*arguments)
    return padded


def confirm(program: Any, schedule: Any, inputs: list[Any]) -> dict[str, Any]:
    numpy = importlib.import_module("numpy")
    try:
        results = list(zip(run(program, inputs), run(schedule.mod, inputs), strict=True))
    except Exception as error:  # noqa: BLE001
        return {"differs": False, "text": f"TVM does not compile it: {str(error).strip().splitlines()[-1]}"}
    for number, (before, after) in enumerate(results):
        wrong = numpy.flatnonzero(~numpy.isclose(after, before, rtol=1e-4, atol=1e-4, equal_nan=True))
        if wrong.size:
            first = wrong[0]
            outside = "" if MARGIN <= first < before.size - MARGIN else ", which is outside it,"
            text = (
                f"Compiled with TVM and run, element {first - MARGIN} of argument {number}{outside} "
                f"is {before[first]:g} before and {after[first]:g} after."
            )
            return {"differs": True, "text": text}
    return {"differs": False, "text": "Compiled with TVM and run, both gave the same results."}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    register(request["intrinsics"])
    program = parse(request["program"])
    schedule, fates = apply(program, request["actions"])
    if request["task"] == "run":
        with contextlib.suppress(Exception):
            return {"ran": bool(run(schedule.mod, request["inputs"]))}
        return {"ran": False}
    if request["task"] == "confirm":
        return confirm(program, schedule, request["inputs"])
    reply = {"fates": fates, "before": "", "after": schedule.mod.script() + "\n", "trace": ""}
    if request["task"] == "print":
        reply |= {"before": tvm.IRModule({"main": program}).script() + "\n", "trace": printed_trace(schedule)}
    return reply


def send(reply: Any) -> None:
    with open(SOCKET, "w", closefd=False) as socket:
        socket.write(json.dumps(reply) + "\n")


def die_with_parent() -> None:
    """A sweep kills a worker that hangs, and this process must go with it."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def serve(seen: TextIO) -> None:
    with open(SOCKET, closefd=False) as socket:
        for line in socket:
            try:
                request = json.loads(line)
                misses = parse.cache_info().misses
                parse(request["program"])
                if parse.cache_info().misses > misses:
                    print(json.dumps(request["program"]), file=seen, flush=True)
                send(answer(request))
            except Exception as error:  # noqa: BLE001
                send(f"{type(error).__name__}: {error}")


def main() -> None:
    global tvm
    die_with_parent()
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    # TVM otherwise looks up a stack trace for each step that it refuses.
    os.environ.update(TVM_TRACEBACK_LIMIT="0", TVM_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1")
    try:
        tvm = importlib.import_module("tvm")
        importlib.import_module("tvm.s_tir")
    except ImportError as error:
        send({"version": "", "error": str(error)})
        return
    send({"version": tvm.__version__})
    # Importing and parsing are slow, and some steps crash TVM. So a copy of this process does the work, and
    # after a crash this one parses what the copy had, for the next.
    while True:
        with tempfile.TemporaryFile("w+") as seen:
            child = os.fork()
            if child == 0:
                die_with_parent()
                return serve(seen)
            if os.waitpid(child, 0)[1] == 0:
                return
            seen.seek(0)
            for line in seen:
                parse(json.loads(line))
        send(None)


if __name__ == "__main__":
    main()
