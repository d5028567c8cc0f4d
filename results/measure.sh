#!/usr/bin/env bash
# measure.sh [PAGE...], for ./dev results: rewrites those pages of results/, or all that hold timings.
# It wants an idle machine, and a `python` that has apache-tvm. A missed target is recorded, not hidden.
# shellcheck disable=SC2016 # The backquotes are Markdown.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/build/bin:$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

heading() {
  printf '# %s\n\nMade by `./dev results %s` on %s, with %s cores of an %s.\n\n' "$1" "$page" "$(date +%F)" "$(nproc)" \
    "$(sed -n 's/^model name\s*: //p' /proc/cpuinfo | head -n 1)"
}

# These exit with 1 when a target is missed, which their table then says.
measured() { "$@" || (($? == 1)); }

benchmark() {
  cmake --build build --target "$1_benchmark" >&2
  measured "$1_benchmark" "${@:2}"
}

as_text() {
  echo '```text'
  grep -v -e '^-*$' -e '^Running' -e 'DEBUG'
  echo '```'
}

subsections() { sed 's/^#/##/'; }

cpu() {
  tirproof bench --out results/cpu >&2
  tirproof report results/cpu -o results/cpu/report.html --plots results/cpu
  tirproof report results/cpu -o results/cpu/tables.tex
  tirproof report results/cpu -o results/cpu/tables.csv
  heading "CPU kernels"
  echo '[The method](../docs/bench.md); the same as [HTML](cpu/report.html), [LaTeX](cpu/tables.tex) and'
  echo '[CSV](cpu/tables.csv); [the raw run](cpu/bench-cpu.jsonl); [every rung as a bar](cpu/speedups.svg).'
  printf '\n![Against libraries](cpu/libraries.svg)\n\n![Roofline](cpu/roofline.svg)\n\n'
  measured python harness/bench/benchmarks/cpu_targets.py results/cpu/bench-cpu.jsonl | subsections
  printf '\n## The run\n\n'
  tirproof report results/cpu --as markdown | subsections
}

cpu-against-tvm() { measured python backends/llvm/benchmarks/compare_with_tvm.py; }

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

reading() {
  heading "Reading programs and replaying traces"
  printf '`formats_read_benchmark`: the corpus, a module of N functions, and a function of N blocks.\n\n'
  benchmark formats_read 2>/dev/null | as_text
  printf '\n`schedule_replay_benchmark`: the time for one trace, proofs aside.\n\n'
  benchmark schedule_replay 2>/dev/null | as_text
}

fusion() {
  tirproof bench corpora/examples/graphs/five_ops*.mlir --threads 1 --filter fused --out "$work/fusion" >&2
  heading "Five pointwise ops on 256 MiB inputs"
  echo 'Bytes are those of the inputs and the result, once each. The unfused program reuses the memory of its'
  echo 'temporaries from call to call. The ceiling is the faster of a loop that only reads and one that updates an'
  printf 'array in place. One core reads more slowly than it updates, so the share falls as a chain reads more.\n\n'
  tirproof report "$work/fusion" --as markdown
}

sweep-rate() {
  heading "The speed of sweeps"
  benchmark sweep_rate
}

(($#)) || set -- cpu cpu-against-tvm proofs reading fusion sweep-rate
for page in "$@"; do
  echo "results/$page.md" >&2
  "$page" >"$work/page"
  cp "$work/page" "results/$page.md"
done
