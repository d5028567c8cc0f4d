"""What a caller may say about a proof, and the prover that each thread keeps."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from typing import TypedDict

from . import _core
from ._program import TextOrPath, source_of


class Options(TypedDict, total=False):
    """As the flags of `tirproof prove`."""

    function: str
    assume: str | Sequence[str]
    layouts: Mapping[str, str]
    intrinsics: Sequence[TextOrPath]
    exact: bool
    timeout: float
    jobs: int


def native(options: Options) -> _core.Options:
    for name in options:
        if name not in Options.__annotations__:
            raise TypeError(
                f"there is no option `{name}`; the options are: {', '.join(Options.__annotations__)}"
            )
    assume = options.get("assume", [])
    intrinsics = options.get("intrinsics", [])
    return _core.Options(
        options.get("function", ""),
        [assume] if isinstance(assume, str) else list(assume),
        [f"{name}={index_map}" for name, index_map in options.get("layouts", {}).items()],
        [
            source_of(file, "intrinsic")
            for file in ([intrinsics] if isinstance(intrinsics, str | os.PathLike) else intrinsics)
        ],
        options.get("exact", False),
        options.get("timeout", 60.0),
        options.get("jobs", 1),
    )


def thread_prover() -> _core.Prover:
    """A solver takes longer to make than most proofs, so each thread of each process keeps one."""
    provers: dict[int, _core.Prover] = vars(threading.current_thread()).setdefault("_tirproof_provers", {})
    if os.getpid() not in provers:
        provers[os.getpid()] = _core.Prover()
    return provers[os.getpid()]
