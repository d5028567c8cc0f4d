"""Runs the package's own program as a child, for the jobs that need worker processes or a quiet one."""

from __future__ import annotations

import json
import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

from . import _core

Record: TypeAlias = dict[str, Any]
Word: TypeAlias = str | float | os.PathLike[str]
Flag: TypeAlias = Word | Iterable[Word] | Mapping[str, Word] | None

PROGRAM = Path(__file__).parent / "bin" / "tirproof"

# By exit status, how the program opens the message with which it gives up.
_FAILURES: dict[int, tuple[str, type[Exception]]] = {
    2: ("error: ", _core.InputError),
    3: ("unknown: ", _core.Unsupported),
    4: ("a bug in tirproof: ", RuntimeError),
}


@dataclass(frozen=True)
class Output:
    """Of a command that reached a result. Its status is 0 for passed, 1 for failed and 3 for unknown."""

    status: int
    text: str
    records: list[Record]


def _word(value: Word) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _words(name: str, value: Flag) -> list[str]:
    flag = "--" + name.rstrip("_").replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, Mapping):
        values = [f"{key}={_word(each)}" for key, each in value.items()]
    elif isinstance(value, str) or not isinstance(value, Iterable):
        values = [_word(value)]
    else:
        values = [_word(each) for each in value]
    # Joined to its flag, a value that starts with a dash is still a value.
    return [word for each in values for word in ([f"{flag}={each}"] if each else [flag, each])]


def _environment() -> dict[str, str]:
    """The child's Python is this one, and imports what this one can."""
    folders = [str(Path(__file__).parent.parent), *map(os.path.abspath, sys.path)]
    return {**os.environ, "TIRPROOF_PYTHON": sys.executable, "PYTHONPATH": os.pathsep.join(folders)}


def _lines(*pipes: IO[bytes]) -> Iterator[tuple[IO[bytes], str]]:
    """Each line as it comes, with its pipe, until all of them are closed."""
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ, (pipe, bytearray()))
        while selector.get_map():
            for key, _ in selector.select():
                pipe, pending = key.data
                chunk = os.read(key.fd, 1 << 16)
                pending += chunk
                end = pending.rfind(b"\n") + 1 if chunk else len(pending)
                for line in pending[:end].splitlines(keepends=True):
                    yield pipe, line.decode(errors="replace")
                del pending[:end]
                if not chunk:
                    selector.unregister(pipe)


def _raise_failure(command: str, status: int, errors: list[str]) -> None:
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    opening, kind = _FAILURES.get(status, (None, RuntimeError))
    starts = [i for i, line in enumerate(errors) if opening and line.startswith(opening)]
    if opening and starts:
        raise kind("".join(errors[starts[0] :]).removeprefix(opening).rstrip())
    if status not in (0, 1, 3):
        ending = signal.strsignal(-status) if status < 0 else f"status {status}"
        raise kind(f"`tirproof {command}` ended with {ending}\n{''.join(errors)}".rstrip())


def run(
    command: str, /, *positional: Word, on_record: Callable[[Record], object] | None = None, **flags: Flag
) -> Output:
    """`tirproof COMMAND`, which raises InputError and Unsupported as the library does.

    A keyword is a flag: `max_findings=3` is `--max-findings=3`, True is the bare flag, None and False are
    left out, a list repeats it, and `size={"n": 37}` is `--size=n=37`. With `json=True` the lines of output
    are parsed, and `on_record` gets each as it comes. Notes and warnings go on to `sys.stderr`. Any exception
    here, Ctrl-C included, ends the child and its workers.
    """
    words = [word for name, value in flags.items() for word in _words(name, value)]
    if positional:
        words += ["--", *map(_word, positional)]
    openings = tuple(opening for opening, _ in _FAILURES.values())
    text: list[str] = []
    records: list[Record] = []
    errors: list[str] = []
    shown = 0
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [PROGRAM, command, *words], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=_environment()
    ) as child:
        assert child.stdout and child.stderr
        try:
            for source, line in _lines(child.stdout, child.stderr):
                if source is child.stderr:
                    errors.append(line)
                    # What may become an exception's message is held back.
                    if shown == len(errors) - 1 and not line.startswith(openings):
                        shown += 1
                        sys.stderr.write(line)
                    continue
                text.append(line)
                if flags.get("json") and line.strip():
                    records.append(json.loads(line))
                    if on_record:
                        on_record(records[-1])
            status = child.wait()
        except BaseException:
            child.terminate()
            child.communicate()
            raise
    _raise_failure(command, status, errors)
    sys.stderr.writelines(errors[shown:])
    return Output(status, "".join(text), records)
