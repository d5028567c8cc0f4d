#!/usr/bin/env bash
# The three jobs on real input, for ./dev demo.
set -euo pipefail
PATH=$PWD/build/bin:$PATH
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# show HEADING STATUS COMMAND...: runs the command, which must exit with that status.
show() {
  local status=0
  printf '\n== %s\n$ %s\n' "$1" "${*:3}"
  "${@:3}" || status=$?
  ((status == $2)) || {
    echo "that should have exited with $2, but did with $status" >&2
    exit 1
  }
}

stripes=corpora/cases/course/mm-relu-stripes-of-8
epilogue=corpora/cases/reports/epilogue-relu-every-step

show "A schedule, proved for every input" 0 tirproof prove $stripes/before.py --schedule $stripes/schedule.py
show "A wrong program that TVM produces, refuted" 1 tirproof prove $epilogue/before.py $epilogue/after.py
show "200 random schedules: prover against compiled code against Eigen" 0 \
  tirproof sweep add mm_relu conv2d --count 200 --out "$out/sweep"
show "Proved kernels beside Eigen" 0 tirproof bench --quick --out "$out/bench"
