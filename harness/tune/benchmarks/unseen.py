"""Tunes shapes and operators that are in no suite or ladder, and prints the results in Markdown.

Each search leaves its result in the work folder, and is not repeated, so an interrupted run goes on. The exit
status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LEAST_GUESSED = 0.8
LEAST_SEARCHED = 0.95
LEAST_OVER_METASCHEDULE = 1.2
MOST_PROVING = 0.1
SECONDS = 30
METASCHEDULE_SECONDS = 120


@dataclass(frozen=True)
class Case:
    workload: str
    shape: str
    against_metaschedule: bool = False

    @property
    def name(self) -> str:
        return f"{self.workload}-{self.shape}"


CASES = [
    Case("matmul", "200x360x520", against_metaschedule=True),
    Case("mm_relu", "1000x256x100"),
    Case("linear", "49x1536x384", against_metaschedule=True),
    Case("linear", "3x2560x1728"),
    Case("bmm_transposed", "16x77x77x40", against_metaschedule=True),
    Case("conv2d", "1x35x35x48x96x5x1x2"),
    Case("conv2d", "2x17x17x192x160x3x2x0", against_metaschedule=True),
    Case("depthwise_conv2d", "38x38x144x5x1x2", against_metaschedule=True),
    Case("max_pool", "96x55x55x3x2"),
    Case("softmax", "300x1000", against_metaschedule=True),
    Case("layer_norm", "577x1024"),
    Case("transpose", "700x900"),
]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def tirproof(command: str, case: Case, *flags: object) -> str:
    program = os.environ.get("TIRPROOF", "build/bin/tirproof")
    return output_of(program, command, case.workload, "--shape", case.shape, *flags)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def tuned(case: Case, schedule: Path, seconds: int) -> Any:
    result = schedule.with_suffix(".json")
    if not result.exists():
        schedule.with_suffix(".tune.jsonl").unlink(missing_ok=True)
        result.write_text(
            tirproof("tune", case, "--seconds", seconds, "-o", schedule, "--json").splitlines()[-1]
        )
    return json.loads(result.read_text())


def against_libraries(work: Path) -> bool:
    print("## Against the fastest library\n")
    row("workload", "shape", "fastest library", "its time (µs)", "first guess", "search", "trials", "proving")
    row(*["---"] * 3, *["--:"] * 5)
    ratios: dict[str, list[float]] = {"guess": [], "short": []}
    searches = []
    for case in CASES:
        files = {name: work / case.name / f"{name}.py" for name in ratios}
        tuned(case, files["guess"], 0)
        searches.append(search := tuned(case, files["short"], SECONDS))
        schedules = [word for file in files.values() for word in ("--schedule", file)]
        flags = "--filter=/(guess|short|onednn|openblas|eigen)$", "--threads=1", "--no-ceilings", "--json"
        lines = tirproof("bench", case, *schedules, *flags).splitlines()
        times = {line["variant"]: line["seconds"] for line in map(json.loads, lines) if line.get("seconds")}
        library = min(times.keys() - ratios.keys(), key=times.__getitem__)
        for name, each in ratios.items():
            each.append(times[library] / times[name])
        speeds = [f"{each[-1]:.2f}" for each in ratios.values()]
        share = f"{search['proving'] / search['elapsed']:.1%}"
        row(case.workload, case.shape, library, round(times[library] * 1e6), *speeds, search["trials"], share)
    guessed, searched = map(statistics.geometric_mean, ratios.values())
    proving: float = sum(each["proving"] for each in searches) / sum(each["elapsed"] for each in searches)
    print(f"\nIn geometric mean the first guess has {guessed:.2f} times the library's speed, and the")
    print(f"search's result {searched:.2f} times. Proofs took {proving:.1%} of the searches' time.\n")
    return guessed >= LEAST_GUESSED and searched >= LEAST_SEARCHED and proving < MOST_PROVING


def against_metaschedule(work: Path) -> bool:
    print("## Against MetaSchedule\n")
    row("workload", "shape", "our trials", "our time (µs)", "its trials", "its time (µs)", "speed over its")
    row(*["---"] * 2, *["--:"] * 5)
    peer = [sys.executable, Path(__file__).with_name("metaschedule.py")]
    ratios = []
    for case in CASES:
        if not case.against_metaschedule:
            continue
        folder = work / case.name
        ours = tuned(case, folder / "short.py", SECONDS)
        (folder / "program.py").write_text(tirproof("apply", case))
        (folder / "scheduled.py").write_text(tirproof("apply", case, folder / "short.py"))
        if not (folder / "metaschedule").exists():
            shutil.rmtree(folder / "searching", ignore_errors=True)
            output_of(*peer, "search", folder / "program.py", folder / "searching", METASCHEDULE_SECONDS)
            (folder / "searching").rename(folder / "metaschedule")
        race = json.loads(output_of(*peer, "race", folder / "scheduled.py", folder / "metaschedule"))
        ratios.append(race["theirs"] / race["ours"])
        sides = ours["trials"], round(race["ours"] * 1e6), race["trials"], round(race["theirs"] * 1e6)
        row(case.workload, case.shape, *sides, f"{ratios[-1]:.2f}")
    mean = statistics.geometric_mean(ratios)
    print(f"\nIn geometric mean our kernels have {mean:.2f} times the speed of MetaSchedule's.")
    return mean >= LEAST_OVER_METASCHEDULE


def main() -> int:
    parts = {"libraries": against_libraries, "metaschedule": against_metaschedule}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the schedules and the logs")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    met = [part(options.work) for name, part in parts.items() if options.only in (None, name)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
