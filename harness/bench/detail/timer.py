"""Runs and times the baselines that live in Python: a user's functions, and TVM's builds.

tirproof holds this text, and runs it with a socket on descriptor 3 and the number of threads as its argument.
Each message is a line of JSON, which the bytes of the arrays may follow. The clock is read here, so that no
message is timed. An answer with "error" ends the run, and one with "absent" says why there is no kernel.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# `python -c` looks for modules in the current folder, where a user's file might take the name of one.
sys.path[:] = [folder for folder in sys.path if folder]

import functools
import gc
import importlib
import inspect
import itertools
import json
import os
import runpy
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

Message = dict[str, Any]

SOCKET = 3
CACHE_LINE = 64
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TVM_NUM_THREADS")


class Routine(NamedTuple):
    call: Callable[[], Any]
    # The arguments after its first call.
    results: list[Any]


@functools.cache
def names_in(file: str) -> dict[str, Any]:
    sys.path.append(os.path.dirname(file))
    return runpy.run_path(file)


def load(request: Message) -> Callable[..., Any]:
    function: Callable[..., Any] | None = names_in(request["file"]).get(request["function"])
    if not callable(function):
        raise ValueError(f"{request['file']} has no function `{request['function']}`")
    return function


def array_of(param: Message, data: bytes) -> Any:
    """Aligned as our own arrays are."""
    numpy = importlib.import_module("numpy")
    if param["type"] not in numpy.sctypeDict:
        importlib.import_module("ml_dtypes")
    room = numpy.empty(len(data) + CACHE_LINE, numpy.uint8)
    aligned = room[-room.ctypes.data % CACHE_LINE :][: len(data)]
    aligned[:] = numpy.frombuffer(data, numpy.uint8)
    return aligned.view(param["type"]).reshape(param["shape"])


def takes_outputs(function: Callable[..., Any], params: list[Message]) -> bool:
    """One may go to `out=None`, but not to a setting such as `eps=1e-5`."""
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*params)
    except TypeError:
        return False
    except ValueError:  # It has no signature, as with some of NumPy's.
        return True
    given = zip(params, bound.arguments, strict=False)
    defaults = [signature.parameters[name].default for param, name in given if param["written"]]
    return all(each is None or each is inspect.Parameter.empty for each in defaults)


def users_routine(function: Callable[..., Any], params: list[Message], arrays: list[Any]) -> Routine:
    values = [array.item() if param["scalar"] else array for param, array in zip(params, arrays, strict=True)]
    outputs = [array for param, array in zip(params, arrays, strict=True) if param["written"]]
    if not takes_outputs(function, params):
        values = [value for param, value in zip(params, values, strict=True) if not param["written"]]
    call: Callable[[], Any] = functools.partial(function, *values)
    returned = call()
    if callable(returned):
        call = returned
        returned = call()
    if returned is None:
        return Routine(call, arrays)
    numpy = importlib.import_module("numpy")
    results = [numpy.asarray(each) for each in (returned if isinstance(returned, tuple) else [returned])]
    given, wanted = [each.shape for each in results], [each.shape for each in outputs]
    if given != wanted:
        raise ValueError(f"it returned arrays of the shapes {given}, and the program writes {wanted}")
    for output, result in zip(outputs, results, strict=True):
        output[...] = result
    return Routine(call, arrays)


def find_tvm() -> Message:
    try:
        tvm = importlib.import_module("tvm")
    except ImportError as error:
        return {"error": f"{error}; install apache-tvm, or set TIRPROOF_PYTHON to a Python that has it"}
    return {"version": tvm.__version__, "older": not hasattr(tvm, "s_tir")}


def tvms_routine(text: str, params: list[Message], arrays: list[Any]) -> Routine:
    tvm = importlib.import_module("tvm")
    importlib.import_module("tvm.script")
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    tensor = tvm.nd.array if hasattr(tvm, "nd") else tvm.runtime.tensor
    values = [
        array.item() if param["scalar"] else tensor(array)
        for param, array in zip(params, arrays, strict=True)
    ]
    try:
        function = tvm.script.from_source(text).with_attr("global_symbol", "main")
        call = functools.partial(
            tvm.compile(tvm.IRModule({"main": function}), target=target).jit()["main"], *values
        )
    except Exception as error:
        raise NotImplementedError(f"TVM cannot build it: {' '.join(str(error).split())[-200:]}") from error
    call()
    return Routine(
        call,
        [
            array if param["scalar"] else value.numpy()
            for param, array, value in zip(params, arrays, values, strict=True)
        ],
    )


def seconds_of(call: Callable[[], Any], request: Message) -> float:
    clock = time.thread_time if request["cpu_time"] else time.perf_counter
    filler = importlib.import_module("numpy").zeros(request["evict"], "uint8")
    at_once = 1 if request["evict"] else request["calls"]
    seconds = 0.0
    gc.disable()
    for _ in range(request["calls"] // at_once):
        filler[::CACHE_LINE] += 1
        start = clock()
        for _ in itertools.repeat(None, at_once):
            call()
        seconds += clock() - start
    gc.enable()
    return seconds


def described(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith("<")]
    place = f", at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def main() -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, sys.argv.pop()), TVM_BIND_THREADS="0")
    routines: dict[int, Routine] = {}
    with open(SOCKET, "rb", closefd=False) as reader, open(SOCKET, "wb", closefd=False) as writer:
        for number, line in enumerate(reader):
            request = json.loads(line)
            task, params = request["task"], request.get("params", [])
            data = [reader.read(param["bytes"]) for param in params]
            answer: Message = {}
            try:
                if task == "forget":
                    del routines[request["routine"]]
                    continue
                if task == "load":
                    load(request)
                elif task == "find_tvm":
                    answer = find_tvm()
                elif task == "prepare":
                    arrays = list(map(array_of, params, data))
                    routines[number] = (
                        tvms_routine(request["program"], params, arrays)
                        if "program" in request
                        else users_routine(load(request), params, arrays)
                    )
                    answer = {"routine": number}
                elif task == "time":
                    answer = {"seconds": seconds_of(routines[request["routine"]].call, request)}
            except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's function may raise anything
                declines = task == "prepare" and isinstance(error, NotImplementedError)
                answer = (
                    {"absent": str(error) or "it has no kernel for this"}
                    if declines
                    else {"error": described(error)}
                )
            writer.write(json.dumps(answer).encode() + b"\n")
            if task == "results":
                writer.writelines(array.tobytes() for array in routines[request["routine"]].results)
            writer.flush()


if __name__ == "__main__":
    main()
