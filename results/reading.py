"""Prints the tables of reading.md from the JSON of formats_read_benchmark and schedule_replay_benchmark."""

import json
import sys
from pathlib import Path

reads, replays = (json.loads(Path(name).read_text())["benchmarks"] for name in sys.argv[1:])

print("| Text | Time (ms) | MiB a second |\n|---|--:|--:|")
for row in sorted(reads, key=lambda row: (row["family_index"], row["per_family_instance_index"])):
    if row.get("aggregate_name") == "median":
        print(f"| {row['run_name']} | {row['real_time']:.3g} | {row['bytes_per_second'] / 2**20:.3g} |")

print("\n| Family | Traces | Median (ms) | Slowest (ms) |\n|---|--:|--:|--:|")
for row in replays:
    family = row["name"].split("/")[1]
    print(f"| {family} | {row['traces']:.0f} | {row['median_ms']:.3g} | {row['slowest_ms']:.3g} |")
