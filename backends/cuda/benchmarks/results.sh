#!/bin/sh
# Prints results/cuda.md. Run it from the repository root, after building the tests; BIN names their folder.
set -eu
bin=${BIN:-build/bin}
work=$(mktemp -d)
echo "The sweep's findings, if any, will be in $work/sweep" >&2

# The table that one test prints. A test that fails, or is skipped and so prints none, stops the script.
table() {
  TIRPROOF_LONG_TESTS=1 "$bin/cuda_tests" --gtest_filter="$1" > "$work/log" || { cat "$work/log" >&2; exit 1; }
  grep '^|' "$work/log"
}

"$bin/tirproof" bench --target cuda --out "$work/bench" > /dev/null
printf '# CUDA\n\n'
if grep -q '"seconds": *[0-9]' "$work/bench/bench-cuda.jsonl"; then
  echo "The times below were measured on the GPU that the last section names."
else
  echo "**No kernel has run on a device.** The machine had no GPU, so nothing here is a time, and the aims of 0.8 times"
  echo "cuBLAS for a float32 product at 4096 and 0.9 times a device copy for \`add\` are untested."
fi
cat <<TEXT

Made by \`backends/cuda/benchmarks/results.sh\`, with CUDA $(nvcc --version | sed -n 's/.*release \([0-9.]*\).*/\1/p').

## The corpus

Each function that binds threads, in each right case. One with a \`while\` loop is not modelled, and not counted.

TEXT
table CudaCorpus.CompilesToCubins
cat <<'TEXT'

Those of at most 6 x 10^8 operations ran in the simulator, with symbolic sizes at 1 and at 37, against the unscheduled
program on the CPU.

TEXT
table CudaCorpus.GivesRightResultsInTheSimulator
cat <<'TEXT'

## Barriers

Each barrier of each ladder kernel, taken out in turn, and what the simulator then said.

| kernel | report |
|---|---|
TEXT
table CudaLadders.NeedEveryBarrier
cat <<'TEXT'

## Random schedules

`tirproof sweep --target cuda-sim --count 2600 --seed 1`, against Eigen:

```text
TEXT
"$bin/tirproof" sweep --target cuda-sim --count 2600 --seed 1 --out "$work/sweep" > "$work/log" || true
tail -n 1 "$work/log" | sed 's/ ([^(]*)$//'
ran_on() { grep -c "\"ran_on\":\"$1\"" "$work/sweep/sweep.jsonl" || true; }
printf '```\n\n%s ran in the simulator. The back end refused %s, which the interpreter ran. The rest were wrong schedules.\n' \
  "$(ran_on cuda-sim)" "$(ran_on interp)"
cat <<'TEXT'

## The ladders

`tirproof bench --target cuda`. Registers and spills are the assembler's figures, and occupancy is calculated from them.

TEXT
"$bin/tirproof" report "$work/bench" --as markdown | sed '/^# /d; s/^#/##/'
