#!/usr/bin/env bash
# measure.sh [PAGE...], for ./dev results: rewrites those pages of results/, or all that time the CPU.
# It wants an idle machine, and a `python` that has apache-tvm. It then rewrites the README's figures.
# shellcheck disable=SC2016 # The backquotes are Markdown.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/build/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cpu_info() { sed -n "/^$1/{s/.*: //p;q}" /proc/cpuinfo; }

heading() {
  printf '# %s\n\nMade by `./dev results %s` on %s, with %s of an %s (family %s).\n\n' "$1" "$page" "$(date +%F)" \
    "$(nproc | sed 's/$/ cores/; s/^1 .*/one core/')" "$(cpu_info 'model name')" "$(cpu_info 'cpu family')"
}

# These exit with 1 when a target is missed, which they name on standard error.
measured() { "$@" || (($? == 1)); }

benchmark() {
  cmake --build build --target "$1_benchmark" >&2
  measured "$1_benchmark" "${@:2}"
}

subsections() { sed 's/^#/##/'; }

# It replaces the run of this kind of CPU, and keeps those of others.
cpu() {
  local flags=(--suite resnet50 --suite bert --suite llama --repetitions 25) run runs=()
  tirproof bench "${flags[@]}" --out "$work/cpu" >&2
  run=$work/cpu/bench-cpu.jsonl
  cp "$run" "results/cpu/$(sed -n '1s/.*"llvm":"[^ ]* for \([^,]*\),.*/\1/p' "$run").jsonl"
  for run in results/cpu/*.jsonl; do runs+=("$run" --label "$(basename "$run" .jsonl)"); done
  tirproof report "${runs[@]}" --plots "$work/plots" >&2
  cp "$work/plots/suites.svg" results/cpu
  cat <<END
# CPU kernels

Made by \`./dev results cpu\`. Each CPU, which is named as in LLVM, had one run of
\`tirproof bench ${flags[*]}\`, by [this method](../docs/bench.md#method).
Each layer has one schedule, which was chosen before the run. It is [a search's winner](suite-schedules.md) where one is stored
for that CPU, and otherwise the tuner's first guess. \`tirproof report results/cpu\` sets the raw runs in other formats, and draws rooflines.

![Each layer against the fastest library](cpu/suites.svg)

END
  tirproof report "${runs[@]}" --as markdown --table summary --table layers --table machines | subsections
}

# It rewrites the schedules in corpora/suites too, so run `cpu` after it.
suite-schedules() {
  heading "The suites' stored schedules"
  echo '`harness/tune/benchmarks/suite_schedules.py` gives [`tirproof tune`](../docs/tune.md) 10 seconds for each layer, on all'
  printf 'cores, and stores the winner beside its suite. [cpu.md](cpu.md) times that one schedule on one thread and on all.\n\n'
  python3 harness/tune/benchmarks/suite_schedules.py resnet50 bert llama
}

dot-products() {
  local flags=(--suite quantized --suite attention --threads 1)
  tirproof bench "${flags[@]}" --out "$work/dots" >&2
  mkdir -p results/dot-products
  cp "$work/dots/bench-cpu.jsonl" results/dot-products
  heading "Dot products and fused attention"
  echo "One run of \`tirproof bench ${flags[*]}\`, by [this method](../docs/bench.md#method);"
  cat <<'END'
[the raw run](dot-products/bench-cpu.jsonl). Each schedule is the tuner's first guess, with no search.
[docs/dot-products.md](../docs/dot-products.md) explains them.

Attention is in float32. The libraries take its three steps in whichever way is fastest, which is as a rule a head at a time, so their
scores stay in the caches too. The two products are most of the work, and no fusion shortens them: the `fma` ceiling bounds the gain.

END
  tirproof report results/dot-products --as markdown --table summary --table layers --table ceilings --table machines | subsections
}

cpu-against-tvm() { measured python backends/llvm/benchmarks/compare_with_tvm.py; }

# MetaSchedule's cost model needs xgboost.
tune() {
  heading "The tuner on unseen shapes"
  cat <<'END'
`harness/tune/benchmarks/unseen.py` runs [`tirproof tune`](../docs/tune.md) on one thread. The twelve cases were fixed before any
was timed. None is in a suite or a ladder, and no rule was fitted to one, though the two with a 5x5 window are near shapes that
were timed while the rules were written.

- The **first guess** is `--seconds 0`, and the **search** has 30 seconds. Both are given as speed over that of the fastest of
  oneDNN, OpenBLAS and Eigen, in one run of `tirproof bench` for each case.
- Against **MetaSchedule** the same searches of 30 seconds stand against one of two minutes, on one core, and TVM builds its own
  winner. The two winners are then timed in turns, each with constant weights in its own layout.
- MetaSchedule has its default rules and its XGBoost model. To fit more rounds into the time it has batches of 16, a population of
  128 and trials of 20 ms, it builds in its own process, and it may finish its last batch.

END
  PYTHONPATH=build/python:${TIRPROOF_DEPS:-.deps}/xgboost measured python harness/tune/benchmarks/unseen.py "$work/tune"
}

proofs() {
  heading "Proofs"
  tirproof audit corpora/cases --expect --jobs 1 --out "$work/audit" >&2
  printf '`tirproof audit corpora/cases --expect`. Times are for a whole case, reading included.\n\n'
  tirproof report "$work/audit" --as markdown
  printf '\n## Latency\n\n`verify_proofs_benchmark`, reading included.\n\n'
  benchmark verify_proofs
  printf '\n## Against running both programs in TVM\n\n`verify/benchmarks/against_tvm.py`, on the `tuned-cpu` pairs.\n'
  printf 'A program with over 4 MiB of arguments is compiled but not run, which favours TVM.\n\n'
  measured python verify/benchmarks/against_tvm.py
}

algebra() {
  heading "Algebraic proofs"
  printf '`verify_algebra_benchmark`: each right case of `corpora/cases/algebra`, with `--algebraic`. A time is the median\n'
  printf 'of five, and includes the reading and the engines that are tried first.\n\n'
  benchmark verify_algebra
}

lowered() {
  heading "Proofs of TVM's lowering"
  cat <<'END'
`harness/check/benchmarks/lowered.py` has TVM lower each right `tuned-cpu`, `tuned-gpu` and `dlight` case, for `llvm` or for
`cuda` (sm_80). All times are CPU times, and those of proofs include reading both texts.

- **End to end** is the unscheduled program against the form just before SplitHostDevice, from those two texts alone.
- A **single step** is one pass that changes the text, in every third case. Each proof has 10 seconds.
- The **product** is tiled and unrolled, by dlight for `cuda`, and is proved end to end.
- The **transformer** has two layers of width 256, for any number of tokens, and goes through Relax's default pipeline for
  the target. `tvm.compile` is compared with `tirproof.tvm.compile`, which makes the same build and then proves it.
  For `cuda` this TVM stops at CUDA source, so neither side is charged for `nvcc`, which a real build runs too.

END
  PYTHONPATH=build/python measured python harness/check/benchmarks/lowered.py
}

calls() {
  heading "Calling a kernel from Python"
  cat <<'END'
`python/benchmarks/kernel_calls.py` calls kernels of 16 elements, so a time is that of the call and its checks: each array's type,
shape, layout and alignment, that those which are written may be, and that they overlap no other. Each is the median of 15
interleaved batches of 20,000 calls. The checks of a shape that a kernel has not met before take longer.

END
  PYTHONPATH=build/python measured python python/benchmarks/kernel_calls.py
}

reading() {
  heading "Reading programs and replaying traces"
  cat <<'END'
`formats_read_benchmark` reads the corpus, a module of N functions, and a function of N blocks. Each time is the median
of 15 interleaved repetitions. `schedule_replay_benchmark` replays each trace of a family nine times, with no proof,
and takes the median for each trace.

END
  benchmark formats_read --benchmark_format=json --benchmark_repetitions=15 --benchmark_min_time=0.2 \
    --benchmark_enable_random_interleaving=true >"$work/reads"
  benchmark schedule_replay --benchmark_format=json >"$work/replays"
  python3 results/reading.py "$work/reads" "$work/replays"
}

fusion() {
  tirproof bench corpora/examples/graphs/five_ops*.mlir --threads 1 --filter fused --out "$work/fusion" >&2
  heading "Five pointwise ops on 256 MiB inputs"
  echo 'Bytes are those of the inputs and the result, once each. The unfused program reuses the memory of its'
  echo 'temporaries from call to call. The ceiling is the faster of a loop that only reads and one that updates an'
  printf 'array in place. One core reads more slowly than it updates, so the share falls as a chain reads more.\n\n'
  tirproof report "$work/fusion" --as markdown
}

# It takes a quarter of an hour of CPU time.
dlight() {
  local rules=corpora/schedulers/dlight_rules.py own=corpora/sweep
  rule_sweep() {
    TIRPROOF_PYTHON=python measured tirproof sweep "${@:3}" --scheduler "$rules:${1%%-*}" --count "$2" --seed 1 \
      --timeout 600 --out "$work/dlight/$1" >&2
  }
  rule_sweep schedule-defaults 1200
  rule_sweep schedule-gemv 250 $own/gemv gemv_int4
  rule_sweep cpu 500 $own/gemv gemv_int4 layer_norm rms_norm softmax
  rule_sweep low_batch-linear 50 $own/low_batch
  rule_sweep low_batch-relu 40 $own/low_batch_relu
  cat <<'END'
# dlight's rules at random shapes

Made by `./dev results dlight`, with TVM 0.27.0.post1. The counts do not depend on the machine, and nothing was run on a GPU.

Each row is a [sweep](../docs/schedulers.md) of one function of [`dlight_rules.py`](../corpora/schedulers/dlight_rules.py):
`schedule` has the GPU's rules for `sm_80`, `cpu` the CPU's, and `low_batch` has `LowBatchGEMV`. No program here takes the
paths for tensor cores, and `RMSNorm` is left out.

Each finding, at the shape at which it was drawn, is then tried with TVM alone. An exception must be raised again. A refuted result is
compiled for the CPU, with its thread loops made serial, and must differ from the unscheduled program on random inputs. Two proved results
serve as controls, and pass that test. [tvm-findings.md](tvm-findings.md#in-rules-operators-and-intrinsics) has the causes of the
wrong results.

END
  python harness/sweep/benchmarks/dlight_page.py "$work/dlight"
}

sweep-own() {
  heading "The speed of sweeps of a user's workloads"
  cat <<'END'
`own_workloads.py` sweeps 400 random schedules of our workloads, and then of copies of their folders, which a sweep takes for
a user's. It counts cases for each second of CPU time, with one job.

END
  python3 harness/sweep/benchmarks/own_workloads.py
}

sweep-rate() {
  heading "The speed and size of sweeps"
  cat <<'END'
`sweep_rate_benchmark` sweeps the built-in workloads with seed 1. A finding is any disagreement among the prover, the
compiled code and Eigen, and [the manual](../docs/sweep.md) has the method. Memory does not accumulate. Its peak is that of the
costliest single case, in which LLVM orders the instructions of a loop that is unrolled some hundreds of times, and a
longer sweep meets a longer loop.

END
  benchmark sweep_rate "$work/large"
}

# It takes a quarter of an hour of CPU time, and resumes in $TVM_BUILDS if it is stopped.
tvm-builds() {
  local out=${TVM_BUILDS:-build/tvm-builds} python=${TIRPROOF_PYTHON:-python}
  TIRPROOF_PYTHON=$python measured tirproof sweep --target tvm --count 7000 --seed 1 --max-alike 1 --timeout 600 \
    --out "$out" >&2
  python3 harness/sweep/scripts/tvm_builds_page.py "$out" corpora/tvm-faults
}

# TVM takes minutes to write the pairs, which are then kept in $DEPLOYMENT_PAIRS.
deployment() {
  local pairs=${DEPLOYMENT_PAIRS:-build/deployment-pairs}
  [[ -d $pairs ]] || python harness/check/benchmarks/deployment_pairs.py "$pairs" >&2
  python3 harness/check/benchmarks/deployment.py "$pairs"
}

# The table that one test prints. A test that fails, or is skipped and so prints none, stops the script.
test_table() {
  TIRPROOF_LONG_TESTS=1 "${2:-cuda_tests}" --gtest_filter="$1" >"$work/$1" || { cat "$work/$1" >&2 && exit 1; }
  grep '^|' "$work/$1"
}

# Those tests print a row "KERNEL, CHANGE" for each change that is caught, and fail on one that is not.
count_races() {
  printf '| kernel | changes, each found to race |\n|---|--:|\n'
  sed 's/^| \([^,]*\),.*/\1/' | uniq -c | sed 's/^ *\([0-9]*\) \(.*\)/| \2 | \1 |/'
}

# sweep_table FLAGS...: a row for the sweep that each argument gives the flags of.
sweep_table() {
  local flags out totals ran
  printf '| `tirproof sweep` | cases | findings | proved | refuted | unknown | refused by the target | ran |\n'
  printf '|---|--:|--:|--:|--:|--:|--:|---|\n'
  for flags; do
    out=$(mktemp -d)
    echo "Any findings will be in $out" >&2
    # shellcheck disable=SC2086
    totals=$(measured tirproof sweep $flags --out "$out" | tail -n 1 | grep -oE '[0-9]+' | sed -n '1,6s/$/ |/p' | xargs)
    ran=$(sed -n 's/.*"ran_on":"\([^"]\+\)".*/on \1,/p' "$out/sweep.jsonl" | sort | uniq -c | xargs)
    echo "| \`$flags\` | $totals ${ran%,} |"
  done
}

cuda() {
  heading "CUDA without a device"
  printf '## The corpus\n\nEach function that binds threads, in each right case, through CUDA %s.\n' \
    "$(nvcc --version | sed -n 's/.*release \([0-9.]*\).*/\1/p')"
  printf 'One with a `while` loop that the back end refuses is not counted.\n\n'
  test_table CudaCorpus.CompilesToCubins
  printf '\nThose of at most 6 x 10^8 operations ran in the simulator, with symbolic sizes at 1 and at 37, against the\n'
  printf 'unscheduled program on the CPU.\n\n'
  test_table CudaCorpus.GivesRightResultsInTheSimulator
  printf '\n## Barriers\n\nEach barrier, commit and wait of each ladder kernel is taken out or loosened in turn, and the simulator runs the result.\n\n'
  test_table CudaLadders.NeedEveryBarrier | count_races
  printf '\n## Random schedules\n\nAgainst Eigen. The interpreter runs what the back end refuses.\n\n'
  sweep_table '--target cuda-sim --count 2600 --seed 1'
  printf '\n## The ladders\n\n`tirproof bench --target cuda`. The assembler gives registers and spills, and occupancy is\n'
  printf 'calculated from them. The simulator counts bank conflicts and coalescing. [gpu.md](gpu.md) has the times.\n\n'
  tirproof bench --target cuda --out "$work/ladders" >&2
  tirproof report "$work/ladders" --as markdown | sed '/^# /d; /^not measured/d' | cat -s | subsections
}

back-ends() {
  heading "Proofs of our own lowering"
  echo 'Each kernel of each ladder at each of its shapes, in [its lowered form](../docs/back-ends.md), against the unscheduled program.'
  local each
  for each in 'TheCpu:The CPU, with AVX-512' 'Cuda:CUDA, for sm_90' 'CudaWithoutAsynchronousCopies:CUDA, where sm_75 differs'; do
    printf '\n## %s\n\n| kernel | proved | seconds |\n|---|---|---|\n' "${each#*:}"
    test_table "LoweredLadders.AreProvedFor${each%%:*}" targets_tests
  done
  printf '\n## Barriers\n\nEach barrier, commit and wait of a lowered form is taken out or loosened in turn, and the prover refutes the result.\n\n'
  test_table LoweredLadders.AreRefutedWithoutAnyBarrierCommitOrWait targets_tests | count_races
  printf '\n## Random schedules\n\nA schedule that is proved and compiled counts with the verdict on its lowered form.\n\n'
  sweep_table '--prove-lowered --count 300 --seed 1' '--prove-lowered --target cuda-sim --count 100 --seed 1'
}

# A GPU elsewhere needs only the bundle. Then keep its results.jsonl as results/gpu/bench.jsonl, and run this here.
gpu() {
  if command -v nvidia-smi >/dev/null; then
    tirproof bench --target cuda --bundle "$work/table" >&2
    measured "$work/table/run.sh" >&2
    install -D -m 644 "$work/table/results.jsonl" results/gpu/bench.jsonl
  fi
  printf '# Kernels on a GPU\n\nMade by `./dev results gpu` from [the raw run](gpu/bench.jsonl) of a bundle. Each kernel is\n'
  printf 'proved, and its results are checked, before it is [timed](../docs/cuda.md#timing).\n\n'
  tirproof report results/gpu/bench.jsonl --as markdown | sed '/^# /d'
}

gpu-checks() {
  # Most of its time goes to the references, on one core.
  test_table CudaCorpus.GivesRightResultsOnADevice >"$work/corpus" &
  local corpus=$! workload=corpora/workloads/mm_relu_half
  heading "Results on a GPU"
  printf 'The device: %s. `tileiras` is of release %s.\n\n' \
    "$(nvidia-smi --id=0 --query-gpu=name,driver_version --format=csv,noheader | sed 's/, /, with driver /')" \
    "$("${TIRPROOF_TILEIRAS:-tileiras}" --version | sed -n 's/.*release \([0-9.]*\).*/\1/p')"
  printf '## Random schedules and graphs\n\nThe interpreter runs the schedules that the back end refuses.\n\n'
  sweep_table '--target cuda --count 2600 --seed 1' '--graphs --target cuda --assemble --count 500 --seed 1'
  printf '\n## The graphs of the corpus\n\nAgainst NumPy, on `cuda` and on `tile`, with two tilings each: '
  python -m pytest -q -n 8 backends/tile -k 'matches_numpy and not sim and not cpu' | tail -n 1 | sed 's/ in .*/./'
  tirproof emit $workload/program.py --schedule $workload/cuda/wmma.py --as bundle -o "$work/wmma" >&2
  "$work/wmma/run.sh" >&2
  printf '\n## A bundle\n\nBuilt by `nvcc` alone, at a small shape, while other work shares the device.\n\n'
  tirproof report "$work/wmma" --as markdown | grep '^|'
  printf '\n## The programs of the corpus\n\nEach function that binds threads, in each right case, against the unscheduled\n'
  printf 'program on the CPU if that takes at most 3 x 10^9 operations. Symbolic sizes are 1 and 37.\n\n'
  wait "$corpus"
  cat "$work/corpus"
}

(($#)) || set -- cpu dot-products cpu-against-tvm tune proofs algebra lowered calls reading fusion sweep-rate sweep-own
for page in "$@"; do
  echo "results/$page.md" >&2
  "$page" >"$work/page"
  cp "$work/page" "results/$page.md"
done
python3 results/headlines.py
