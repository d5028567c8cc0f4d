"""Audits the pairs of deployment_pairs.py under the contracts in corpora/, and prints their page."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[3]
Record = dict[str, Any]
VERDICTS = ("proved", "refuted", "unknown", "error")

# What each refutation was judged to be, by a pattern for the pair's name.
JUDGEMENTS = {
    "kv_cache_transpose_append_mla": "dlight drops the test for position -1, and so writes before the pages",
    "kv_cache_transpose_append": "dlight tests the position before the tail's predicate, and so reads past "
    "the positions. The value is not used",
    "*merge_state": "Every thread of a row reads and writes its sum, with no barrier",
    "*attention_decode*": "A sequence with no keys gets another sentinel as its sum: the GPU's kernel counts "
    "more keys of score -50000 than the CPU's",
    "*prefill_with_tree_mask": "The rows that only pad a tile of queries read the mask too, past its end. "
    "Their results are not stored",
    "*-LowBatchGEMV": "With 8 outputs the rule loses the predicate of a split by 32, and overruns",
    "slice_scatter*": "TOPI clamps the index into the source to the extent of the input, and reads past it",
    "dense_u8-*": "AVX-512's dot product without VNNI adds two products in 16 bits, and saturates",
    "attention*-sketch*": "MetaSchedule computes softmax's sum inside a reduction loop and starts it outside",
}
INTRODUCTION = """# Kernels of a deployment

The pairs are what TVM 0.27 makes of a language model of half a billion weights in four bits with a mixture
of experts (`llm`), its paged cache and attention (`kv`), its samplers, a vision model, and about a hundred
single operators (`ops`). Each kernel stands against what dlight makes of it for the device that its family
names, or against a candidate of MetaSchedule (`tuned`, `tensorized`, `mma`), or against its form after the
next pass of the build (`lowering`). In `kv-sm80` and `kv-webgpu` a hand-written GPU kernel stands against
the CPU's. The four pairs of `sampling` are unchanged functions. The kernels are TVM's, so the repository
has only the script that writes them.

```sh
python harness/check/benchmarks/deployment_pairs.py PAIRS
python harness/check/benchmarks/deployment.py PAIRS
```

The hand-written kernels are proved under [their contracts](../corpora/deployment/contracts.toml), and
the passes before ThreadSync with `--assume-barriers`. A proof has {timeout:g} seconds.
"""


def options_of(pair: Path) -> Record:
    """The keys of its case.json."""
    contracts = tomllib.loads((ROOT / "corpora/deployment/contracts.toml").read_text())["assume"]
    options: Record = {
        "assume": [each["that"] for each in contracts if fnmatchcase(pair.name, each["function"])]
    }
    if step := pair.parent.name.startswith("lowering-") and re.fullmatch(r"(.*)-(\d+)-\w+", pair.name):
        syncs = [int(each.name.split("-")[-2]) for each in pair.parent.glob(f"{step[1]}-*-ThreadSync")]
        options["assume_barriers"] = int(step[2]) < max(syncs, default=0)
    return options


def audit(pairs: Path, only: str, timeout: float) -> list[Record]:
    with tempfile.TemporaryDirectory() as folder:
        for pair in sorted(pairs.glob("*/*")):
            if not re.search(only, str(pair.relative_to(pairs))):
                continue
            case = Path(folder) / pair.relative_to(pairs)
            case.mkdir(parents=True)
            for name in ("before.py", "after.py"):
                (case / name).symlink_to((pair / name).resolve())
            (case / "case.json").write_text(json.dumps(options_of(pair)))
        program = os.environ.get("TIRPROOF", ROOT / "build/bin/tirproof")
        command = [program, "audit", folder, "--json", "--jobs", "1", "--timeout", str(timeout)]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return [record for record in map(json.loads, lines) if "case" in record]


def table(header: list[str], rows: list[list[object]]) -> str:
    lines: list[Sequence[object]] = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def grouped(records: list[Record], key: Callable[[Record], str]) -> list[list[object]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record["case"])
    return [
        [text, len(cases), f"`{cases[0]}`"]
        for text, cases in sorted(groups.items(), key=lambda g: -len(g[1]))
    ]


def judgement(record: Record) -> str:
    name = Path(record["case"]).name
    return next(
        (text for pattern, text in JUDGEMENTS.items() if fnmatchcase(name, pattern)), "**Not judged**"
    )


def cause(record: Record) -> str:
    text: str = record.get("reason") or record["error"]
    return re.sub(r"( at )?\S+\.py[:\d]+ ?", " ", text.splitlines()[0]).replace("|", "\\|").strip()


def page(records: list[Record], timeout: float) -> str:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        counts[record["case"].split("/")[0]][record["verdict"]] += 1
    total = counts["**all**"] = sum(counts.values(), Counter[str]())
    decided = total["proved"] + total["refuted"]
    refuted = [record for record in records if record["verdict"] == "refuted"]
    rest = [record for record in records if record["verdict"] in ("unknown", "error")]
    return "\n".join(
        [
            INTRODUCTION.format(timeout=timeout),
            f"**{decided} of {len(records)} pairs are decided, or {decided / len(records):.1%}.**\n",
            table(
                ["Family", *VERDICTS], [[name, *(each[v] for v in VERDICTS)] for name, each in counts.items()]
            ),
            "## Refutations\n",
            "The judgements are model-labelled, from the programs' texts.\n"
            "[tvm-findings.md](tvm-findings.md) says which were also run in TVM.\n",
            table(["What is wrong", "Pairs", "Such as"], grouped(refuted, judgement)),
            "## Undecided\n",
            table(["Why", "Pairs", "Such as"], grouped(rest, cause)),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="of FAMILY/NAME")
    parser.add_argument("--timeout", type=float, default=10)
    parser.add_argument("--json", action="store_true", help="print the records instead")
    arguments = parser.parse_args()
    records = audit(arguments.pairs, arguments.only, arguments.timeout)
    print(
        "\n".join(map(json.dumps, records)) if arguments.json else page(records, arguments.timeout).rstrip()
    )


if __name__ == "__main__":
    main()
