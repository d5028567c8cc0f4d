"""The sweep's random cases as Hypothesis strategies, which shrink. `tirproof.judge` has its test oracles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hypothesis import reject
from hypothesis import strategies as st

from . import _core
from ._command import Record
from ._judge import SizedProgram, ask, default_workloads, located
from ._schedule import Schedule
from ._sweep import Values, WorkloadLike, range_text

__all__ = ["RandomSchedule", "programs", "schedules"]

_SHAPES_TRIED = 8
_MOST_MUTATIONS = 14


@st.composite
def _programs_of(draw: st.DrawFn, workload: str, space: Record) -> SizedProgram:
    for _ in range(_SHAPES_TRIED):
        sizes, volume = {}, space["volume"]
        # Whichever comes first gets the most room.
        for name in draw(st.permutations(list(space["dimensions"]))):
            values = [value for value in space["dimensions"][name] if value[1] <= volume]
            sizes[name], share = draw(st.sampled_from(values))
            volume /= share
        try:
            return SizedProgram(workload, {name: sizes[name] for name in space["dimensions"]})
        except _core.InputError:
            continue
    return SizedProgram(workload, space["known"])


def programs(
    *workloads: WorkloadLike, sizes: Mapping[str, Values] | None = None
) -> st.SearchStrategy[SizedProgram]:
    """Workloads at random valid shapes; by default all that have an Eigen reference.

    `sizes` gives a number, a range or a list for any of them, as in `{"K": range(16, 257, 16)}`.
    """
    ranges = {name: f"{name}={range_text(values)}" for name, values in (sizes or {}).items()}
    unused = set(ranges)
    strategies = []
    for workload in map(located, workloads or default_workloads()):
        names = ask("sizes", workload=workload)["sizes"]
        unused -= set(names)
        space = ask(
            "dimensions", workload=workload, ranges=[ranges[name] for name in names if name in ranges]
        )
        strategies.append(_programs_of(workload, space))
    if unused:
        raise _core.InputError(f"`sizes` names `{min(unused)}`, which none of the workloads has")
    return st.one_of(strategies)


class RandomSchedule(Schedule):
    """An unchecked schedule of `program`, which shows its steps in a counterexample."""

    program: SizedProgram
    # The texts that a replay of its trace needs, as the option `intrinsics`.
    intrinsics: list[str]

    def __repr__(self) -> str:
        return f"<a schedule of {self.program!r}:\n{self.trace}>"


@st.composite
def _schedules_of(draw: st.DrawFn, source: Any, gpu: bool, proved: bool) -> RandomSchedule:
    program = source if isinstance(source, SizedProgram) else draw(source)
    mutation = st.tuples(st.integers(0, 2**16), st.integers(0, 2**32))
    mutations = draw(st.lists(mutation, min_size=1, max_size=_MOST_MUTATIONS))
    reply = ask(
        "schedule",
        workload=program.workload,
        sizes=program.sizes,
        mutations=mutations,
        gpu=gpu,
        proved=proved,
    )
    if "trace" not in reply:
        reject()
    intrinsics = [reply["intrinsics"]] if "tensorize" in reply["trace"] else []
    schedule = RandomSchedule(program, checked=False, intrinsics=intrinsics, lowering="tirproof")
    schedule.apply(reply["trace"])
    schedule.program, schedule.intrinsics = program, intrinsics
    return schedule


def schedules(
    program: SizedProgram | st.SearchStrategy[SizedProgram], *, gpu: bool = False, proved: bool = True
) -> st.SearchStrategy[RandomSchedule]:
    """Up to 20 random steps, over every primitive. With `proved=False` many are wrong, on purpose."""
    return _schedules_of(program, gpu, proved)
