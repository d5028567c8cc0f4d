"""Tunes each layer of some suites, stores its schedule beside the suite, and prints a table.

usage: suite_schedules.py [--seconds N] [--filter REGEX] SUITE...
"""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any


def records(*arguments: object) -> list[dict[str, Any]]:
    command = ["tirproof", *map(str, arguments), "--json"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def this_cpu() -> str:
    machine = records("bench", "add", "--shape", "1x1", "--filter", "/naive", "--quick", "--no-ceilings")[0]
    return str(machine["llvm"].partition(" for ")[2].partition(",")[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--filter", default="")
    options = parser.parse_args()
    suites = {suite["name"]: suite for suite in records("list", "suites")}
    print("| suite | layer | trials | over the first guess | time in proofs |\n|---|---|--:|--:|--:|")
    for name in options.suites:
        folder = Path(suites[name]["file"]).parent / this_cpu()
        folder.mkdir(exist_ok=True)
        for layer in suites[name]["layers"]:
            if not re.search(options.filter, layer["name"]):
                continue
            with tempfile.TemporaryDirectory() as work:
                task = [layer["folder"], "--shape", layer["shape"], "--threads", 0]
                result = records("tune", *task, "--seconds", options.seconds, "-o", f"{work}/out.py")[-1]
            (folder / f"{layer['name']}.py").write_text(result["schedule"])
            guess = result.get("guess_seconds")
            gain = f"{guess / result['seconds']:.2f}x" if guess else ""
            proving = result["proving"] / result["elapsed"]
            print(f"| {name} | {layer['name']} | {result['trials']} | {gain} | {proving:.1%} |", flush=True)


if __name__ == "__main__":
    main()
