"""The sweep's test oracles, for a property of one's own."""

from __future__ import annotations

import atexit
import functools
import json
import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from typing import Any

from . import _core
from ._command import PROGRAM, Record, _environment
from ._program import Program, ProgramLike
from ._prove import prove
from ._sweep import Judgement, WorkloadLike, workload_word


class _Server:
    """`tirproof sweep --serve`, which holds a solver, and starts again if a kernel crashes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def _stop(self) -> int:
        child, self._child = self._child, None
        if child is None:
            return 0
        child.kill()
        child.communicate()
        return child.returncode

    def _exchange(self, request: Record) -> Record:
        if self._child is None:
            pipe = subprocess.PIPE
            command = [str(PROGRAM), "sweep", "--serve"]
            self._child = subprocess.Popen(command, bufsize=-1, stdin=pipe, stdout=pipe, env=_environment())
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(json.dumps(request).encode() + b"\n")
        self._child.stdin.flush()
        # A workload's reference may print.
        for line in self._child.stdout:
            if line.startswith(b'{"format"'):
                return dict(json.loads(line))
        status = self._child.wait()
        raise ChildProcessError(signal.strsignal(-status) if status < 0 else f"it exited with {status}")

    def ask(self, request: Record) -> Record:
        with self._lock:
            try:
                reply = self._exchange(request)
            except BaseException:
                # Its answer would be taken for that to the next request.
                self._stop()
                raise
        if "error" in reply:
            raise _core.InputError(reply["error"])
        return reply


@functools.cache
def _server_of(_process: int) -> _Server:
    return _Server()


def ask(task: str, **request: object) -> Record:
    return _server_of(os.getpid()).ask({"task": task, **request})


def located(workload: WorkloadLike) -> str:
    """The server keeps the folder that it started in, so a path is made absolute."""
    word = workload_word(workload)
    is_ours = word in default_workloads() and not os.path.exists(os.path.join(word, "workload.json"))
    return word if is_ours or not os.path.exists(word) else os.path.abspath(word)


@functools.cache
def default_workloads() -> list[str]:
    return list(ask("workloads")["workloads"])


class SizedProgram(Program):
    """A workload at one shape, which `judge` has a reference for."""

    def __init__(self, workload: WorkloadLike, sizes: Mapping[str, int]) -> None:
        self.workload = located(workload)
        self.sizes = dict(sizes)
        reply = ask("program", workload=self.workload, sizes=self.sizes)
        if "invalid" in reply:
            raise _core.InputError(reply["invalid"])
        super().__init__(reply["program"])

    def __reduce__(self) -> Any:
        return SizedProgram, (self.workload, self.sizes)

    def __repr__(self) -> str:
        return f"SizedProgram({self.workload!r}, {self.sizes})"


def judge(
    program: SizedProgram, result: ProgramLike, *, target: str = "cpu", fail_on_unknown: bool = False
) -> Judgement:
    """Proves a scheduled program, interprets it and compiles it, and holds its runs against the reference.

    `result` is a schedule, a program or TVMScript, ours or TVM's. Write `assert judge(program, result)`.
    """
    if not isinstance(program, SizedProgram):
        raise TypeError("`program` must be a SizedProgram, as tirproof.strategies gives; `prove` takes any")
    trace = getattr(result, "trace", None)
    try:
        reply = ask(
            "judge",
            workload=program.workload,
            sizes=program.sizes,
            result=Program(result).script(),
            trace="" if trace is None else str(trace),
            target=target,
            fail_on_unknown=fail_on_unknown,
        )
    except ChildProcessError as error:
        return Judgement(None, "crash", str(error))
    detail = reply["detail"]
    if reply["verdict"] == "refuted" and trace is not None:
        verdict = prove(program, result, lowering="tirproof")
        if verdict.step is not None:
            detail += f"broken by step {verdict.step}: {verdict.step_text}"
    return Judgement(reply["verdict"] or None, reply["finding"] or None, detail)
