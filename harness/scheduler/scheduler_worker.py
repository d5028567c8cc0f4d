"""Runs a user's scheduler for `sweep`, `replay` and `bench`.

tirproof holds this text, and runs it with a socket on descriptor 3. Its arguments are the user's file, the
function's name, and a last folder to find the tirproof package in. It imports the file and answers with a
"fingerprint". Each socket that it is then sent is served by a copy of this process, a line of JSON at a time.
A request has a "program" to schedule, or else the "calls" to make again of an earlier "schedule". A reply has
"schedules", or the "kind", "signature" and "detail" of a failure, or both; or "unread", which is our fault.
"""

# ruff: noqa: E402
import sys

# `python -c` looks for modules in the current folder, where a user's file might take the name of one.
sys.path[:] = [folder for folder in sys.path if folder]

import contextlib
import faulthandler
import functools
import hashlib
import importlib
import importlib.util
import inspect
import json
import linecache
import os
import random
import re
import signal
import socket
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

Message = dict[str, Any]
Frame = tuple[str, int]

FILE = Path(sys.argv[1]).absolute()
START = Path.cwd()
FUNCTION, PACKAGE_FOLDER = sys.argv[2:]
# A call is placed at the innermost frame that is not of these, which only pass it on.
PLUMBING = re.compile(
    r"^<(string|frozen )|/tirproof/_\w+\.py$|/tvm/s?_?tir/schedule/|\.(pxi|cc|h)$"
    rf"|^{re.escape(os.path.dirname(os.__file__))}/(?!\w+-packages/)"
)
LINES_SHOWN = 6


def place_of(frame: Frame) -> tuple[str, str]:
    file, line = frame
    name = file.rpartition("-packages/")[2].removeprefix(f"{FILE.parent}/").removeprefix(f"{START}/")
    return f"{name}:{line}", linecache.getline(file, line).strip()


def caller() -> tuple[str, str]:
    frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe()))
    return next((place_of(frame) for frame in frames if not PLUMBING.search(frame[0])), ("", ""))


class Call(NamedTuple):
    primitive: str
    place: tuple[str, str]
    arguments: Any
    keywords: Message
    result: Any = None


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(mapped(item, change) for item in value)
    if type(value) is dict:
        return {key: mapped(item, change) for key, item in value.items()}
    return change(value)


def snapshot(value: Any) -> Any:
    return mapped(value, lambda item: item)


class OurSchedules:
    """Each schedule keeps the calls that were made on it, and so does its copy."""

    def __init__(self) -> None:
        self.package: Any = importlib.import_module("tirproof")
        self.kind = self.package.Schedule
        for name in (*self.package._core.Schedule.primitives(), "__init__", "apply", "seed", "work_on"):
            setattr(self.kind, name, self.watched(name, getattr(self.kind, name)))

    def watched(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def record(schedule: Any, *arguments: Any, **keywords: Any) -> Any:
            earlier = vars(schedule).get("_calls", ())
            call = Call(name, caller(), snapshot(arguments), snapshot(keywords))
            try:
                result = method(schedule, *arguments, **keywords)
            except self.package.NotProved as error:
                error.calls = (*earlier, call)
                raise
            schedule._calls = (*earlier, call._replace(result=snapshot(result)))
            return result

        return record

    def replay(self, schedule: Any, kept: list[int]) -> Any:
        return self.perform(schedule._calls, kept)

    def perform(self, recorded: tuple[Call, ...], kept: list[int]) -> Any:
        """Unchecked. A block or a loop stands for what its call gives this time."""
        start, *calls = recorded
        schedule = self.kind(*start.arguments, **start.keywords | {"checked": False})
        now: dict[int, Any] = {}
        for index, call in enumerate(calls):
            made: list[Any] = []
            mapped(call.result, made.append)
            # No primitive takes this, so a call fails if one that it needs is left out.
            again: list[Any] = [object()] * len(made)
            if index in kept:
                arguments, keywords = mapped((call.arguments, call.keywords), lambda x: now.get(id(x), x))
                again = []
                mapped(getattr(schedule, call.primitive)(*arguments, **keywords), again.append)
                schedule._calls = (*schedule._calls[:-1], schedule._calls[-1]._replace(place=call.place))
            if call.result is not None:
                now.update(zip(map(id, made), again, strict=True))
        return schedule

    def describe(self, schedule: Any) -> Message:
        start, *calls = schedule._calls
        files = start.keywords.get("intrinsics", [])
        files = [files] if isinstance(files, str | os.PathLike) else files
        trace = str(schedule.trace)
        return {
            "trace": trace,
            "calls": [[call.primitive, *call.place] for call in calls],
            "moves_parameters": "transform_layout" in trace,
            "intrinsics": [self.package._program.source_of(file, "intrinsic").text() for file in files],
        }


class TvmSchedules:
    """TVM keeps a trace, whose instructions a copy of the schedule shares."""

    def __init__(self) -> None:
        self.tvm: Any = sys.modules["tvm"]
        self.older = not hasattr(self.tvm, "s_tir")
        self.kind = importlib.import_module("tvm.tir" if self.older else "tvm.s_tir").Schedule
        self.places: dict[Any, tuple[str, str]] = {}
        self.start: Any = None
        for name, method in list(vars(self.kind).items()):
            if inspect.isfunction(method) and not name.startswith("_") and name not in ("get", "get_sref"):
                setattr(self.kind, name, self.watched(method))
        construct = self.kind.__init__

        # Without a seed TVM samples otherwise each time, and no failure would recur.
        def seeded(schedule: Any, *arguments: Any, seed: int | None = None, **keywords: Any) -> None:
            construct(schedule, *arguments, seed=seed or random.randrange(1, 2**31), **keywords)

        self.kind.__init__ = seeded

    def watched(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def record(schedule: Any, *arguments: Any, **keywords: Any) -> Any:
            trace = schedule.trace
            if trace is None:
                return method(schedule, *arguments, **keywords)
            earlier = len(trace.insts)
            result = method(schedule, *arguments, **keywords)
            self.places.update(dict.fromkeys(trace.insts[earlier:], caller()))
            return result

        return record

    def parse(self, request: Message) -> None:
        self.start = self.tvm.script.from_source(request["older" if self.older else "program"])

    def replay(self, schedule: Any, kept: list[int]) -> Any:
        trace = schedule.trace
        calls = [trace.insts[index] for index in kept]
        decisions = {call: choice for call in calls if (choice := trace.get_decision(call)) is not None}
        again = self.kind(self.start, error_render_level="none")
        type(trace)(calls, decisions).apply_to_schedule(again, remove_postproc=False)
        # Its instructions are new, but in the same order.
        self.places.update(zip(again.trace.insts, (self.places.get(c, ("", "")) for c in calls), strict=True))
        return again

    def describe(self, schedule: Any) -> Message:
        facts: Message = {"by_tvm": True}
        # TVM cannot print every trace, and a schedule need not have one.
        with contextlib.suppress(Exception):
            calls, lines = schedule.trace.insts, [str(line) for line in schedule.trace.as_python()]
            names = [line.partition("sch.")[2].partition("(")[0] for line in lines]
            facts["calls"] = [[n, *self.places.get(c, ("", ""))] for n, c in zip(names, calls, strict=True)]
            facts["trace"] = "".join(f"{line}\n" for line in lines)
            if "transform_layout" in names:
                old, new = self.start, schedule.mod["main"]
                buffers = [[getattr(f, "buffer_map", {}).get(p, p) for p in f.params] for f in (old, new)]
                facts["moves_parameters"] = not all(a.same_as(b) for a, b in zip(*buffers, strict=True))
        return facts


def failure(kind: str, what: str, cause: str, frames: list[Frame]) -> Message:
    """`frames` have the innermost last."""
    frames = [frame for frame in frames if not PLUMBING.search(frame[0])]
    # Of a library's frames, only the last few tell the user much.
    frames = [frame for frame in frames[:-4] if "-packages/" not in frame[0]] + frames[-4:]
    places = [place_of(frame) for frame in frames[-LINES_SHOWN:]]
    lines = [cause, *(f"{place}  {code}" for place, code in places)]
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.flush()
    printed = os.pread(2, 2000, max(0, os.fstat(2).st_size - 2000)).decode(errors="replace").splitlines()
    if printed:
        lines += ["it printed:", *(f"  {line}" for line in printed[-LINES_SHOWN:])]
    signature = f"{what} at {places[-1][0]}" if places else what
    return {"kind": kind, "signature": signature, "detail": "\n".join(lines)}


def raised(error: BaseException) -> Message:
    lines = [line for line in str(error).splitlines() if line.strip()]
    # TVM's errors quote the whole program.
    told = [line.removeprefix("Error message: ") for line in lines if line.startswith("Error message: ")]
    name, cause = type(error).__name__, "\n".join((told or lines)[:LINES_SHOWN])[:2000]
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return failure("error", name, f"the scheduler raised {name}{': ' if cause else ''}{cause}", frames)


def ended(status: int, stack: str) -> Message:
    """From what faulthandler wrote as the process ended."""
    thread = re.split(r"^(?:Current t|T)hread ", stack, flags=re.M)[-1]
    frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', thread)][::-1]
    if limit := re.match(r"Timeout \((.*)\)", stack):
        seconds = functools.reduce(lambda sum, part: 60 * sum + part, map(float, limit[1].split(":")))
        cause = f"the scheduler was still running after {seconds:g} s"
        if "<frozen importlib" in thread:
            cause += ", in an import; at the top of its file that is done once, and not timed"
        return failure("hang", "hang", cause, frames)
    code = os.waitstatus_to_exitcode(status)
    how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
    return failure("crash", "crash", f"the scheduler's Python {how}", frames)


class Scheduler:
    def __init__(self) -> None:
        sys.argv[:] = [str(FILE)]
        sys.path.append(PACKAGE_FOLDER)
        self.ours = OurSchedules() if importlib.util.find_spec("tirproof") else None
        sys.path.insert(0, str(FILE.parent))
        module = sys.modules["__scheduler__"] = ModuleType("__scheduler__")
        module.__file__ = str(FILE)
        exec(compile(FILE.read_bytes(), FILE, "exec"), vars(module))
        self.function: Any = vars(module).get(FUNCTION)
        if not callable(self.function):
            raise NameError(f"{FILE.name} defines no function `{FUNCTION}(program)`")
        parameters = inspect.signature(self.function).parameters
        self.takes_seed = "seed" in parameters
        inspect.signature(self.function).bind(None, **{"seed": 0} if self.takes_seed else {})
        annotation = str(next(iter(parameters.values())).annotation)
        default = "PrimFunc" if "tvm" in sys.modules else "Program"
        self.takes = next(
            (kind for kind in ("Program", "IRModule", "PrimFunc") if kind in annotation), default
        )
        importlib.import_module("tirproof" if self.takes == "Program" else "tvm")
        self.tvm = TvmSchedules() if "tvm" in sys.modules else None
        self.last: list[Any] = []

    def fingerprint(self) -> str:
        names = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        files = {Path(name) for name in names if isinstance(name, str) and name.endswith(".py")}
        files = {file for file in files if "-packages/" not in str(file) and not PLUMBING.search(str(file))}
        files |= {FILE, *FILE.parent.glob("*.py")}
        texts = sorted(file.read_bytes() for file in files if file.is_file() and os.access(file, os.R_OK))
        version = self.tvm.tvm.__version__ if self.tvm else ""
        return hashlib.sha256(repr((texts, FUNCTION, version)).encode()).hexdigest()[:16]

    def library_of(self, result: Any) -> OurSchedules | TvmSchedules | None:
        return next((each for each in (self.ours, self.tvm) if each and isinstance(result, each.kind)), None)

    def describe(self, result: Any) -> Message:
        program = getattr(result, "mod", result)
        if not hasattr(program, "script"):
            raise TypeError(f"it must return a schedule, a list of them or None, but gave {result!r:.80}")
        facts = {"trace": "", "calls": [], "by_tvm": False, "moves_parameters": False, "intrinsics": []}
        library = self.library_of(result)
        return facts | {"program": program.script()} | (library.describe(result) if library else {})

    def call(self, request: Message) -> Any:
        seed = request["seed"] % (2**31 - 1) + 1
        random.seed(seed)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(seed)
        if self.tvm:
            self.tvm.places.clear()
        if self.tvm is None or self.takes == "Program":
            program = sys.modules["tirproof"].Program(request["program"])
        elif self.takes == "IRModule":
            program = self.tvm.tvm.IRModule({"main": self.tvm.start})
        else:
            program = self.tvm.start
        result = self.function(program, **{"seed": seed} if self.takes_seed else {})
        if self.tvm is None and "tvm" in sys.modules:
            # It imported TVM only now, so its calls went unseen.
            self.tvm = TvmSchedules()
            self.tvm.parse(request)
            return self.call(request)
        return result

    def answer(self, request: Message) -> Message:
        if "calls" in request:
            schedule = self.last[request["schedule"]]
            library: Any = self.library_of(schedule)
            return {"schedules": [self.describe(library.replay(schedule, request["calls"]))]}
        try:
            if self.tvm:
                self.tvm.parse(request)
        except Exception as error:  # noqa: BLE001
            return {"unread": f"TVM does not read the program: {error}"}
        reply: Message = {}
        try:
            result = self.call(request)
            many = isinstance(result, Iterable) and not (isinstance(result, str) or hasattr(result, "script"))
            self.last = [each for each in (result if many else [result]) if each is not None]
        except AssertionError as error:
            calls = getattr(error, "calls", None)
            if self.ours is None or calls is None:
                raise
            reply = raised(error)
            self.last = [self.ours.perform(calls, list(range(len(calls))))]
        return reply | {"schedules": [self.describe(each) for each in self.last]}


def capture_output() -> None:
    with tempfile.TemporaryFile() as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def send(connection: socket.socket, message: Message) -> None:
    connection.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")


def serve(scheduler: Scheduler, connection: socket.socket, stack: int) -> None:
    faulthandler.enable(stack, all_threads=False)
    for line in connection.makefile("rb"):
        request = json.loads(line)
        os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))
        faulthandler.dump_traceback_later(request["seconds"], file=stack, exit=True)
        try:
            reply = scheduler.answer(request)
        except BaseException as error:  # noqa: BLE001 - sys.exit is a failure too
            reply = raised(error)
        faulthandler.cancel_dump_traceback_later()
        send(connection, reply)


def in_child(work: Callable[..., None], *arguments: Any) -> int:
    child = os.fork()
    if child == 0:
        try:
            work(*arguments)
        finally:
            os._exit(0)
    return child


def supervise(scheduler: Scheduler, connection: socket.socket) -> None:
    """Until the other end is closed, which makes `send` raise."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    capture_output()
    while True:
        with tempfile.TemporaryFile("w+", errors="replace") as stack:
            status = os.waitpid(in_child(serve, scheduler, connection, stack.fileno()), 0)[1]
            stack.seek(0)
            send(connection, ended(status, stack.read()))


def main() -> None:
    if "PYTHONHASHSEED" not in os.environ:
        # The order of a set would otherwise differ between a sweep and its replay.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    # TVM otherwise looks up a stack trace for each step that it refuses, and NumPy starts threads.
    os.environ.update({"TVM_TRACEBACK_LIMIT": "0", "OPENBLAS_NUM_THREADS": "1"} | dict(os.environ))
    # Cached bytecode would hide an edit that keeps a file's size, within a second.
    sys.dont_write_bytecode = True
    # TVMScript inspects the stack for each function, and would search every module for this text's file.
    vars(inspect)["modulesbyfile"]["<string>"] = "__main__"
    parent = socket.socket(fileno=3)
    sys.stdout = sys.stderr
    capture_output()
    try:
        scheduler = Scheduler()
    except BaseException as error:  # noqa: BLE001
        return send(parent, raised(error))
    send(parent, {"fingerprint": scheduler.fingerprint()})
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            in_child(supervise, scheduler, connection)
    return None


if __name__ == "__main__":
    main()
