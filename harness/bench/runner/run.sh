#!/bin/sh
# Builds the kernels, checks and times them on the first GPU, and writes results.jsonl for `tirproof report`.
# They are built for that GPU, unless ARCH names an architecture. `run.sh build` needs no GPU, and stops after building.
set -eu
cd "$(dirname "$0")"
mkdir -p build
nvcc -std=c++17 -O2 -cudart none runner.cpp table.cpp -o build/runner -ldl
if [ "${1:-}" = build ]; then
  arch=$(cat kernels/arch)
else
  arch=$(build/runner arch)
fi

# A line of the list is a name, and then a flag if the kernel needs one architecture's own instructions.
# A kernel that does not compile costs only its own row.
rm -f build/*.fatbin
status=0
# shellcheck disable=SC2016 # The inner shell expands these.
xargs -r -P "$(nproc)" -L 1 sh -c 'nvcc -std=c++17 "${2:--arch=$0}" -fatbin "kernels/$1.cu" -o "build/$1.fatbin"' \
  "${ARCH:-$arch}" <kernels/list || status=2
[ "${1:-}" = build ] && exit "$status"

[ -e results.jsonl ] && mv --backup=numbered results.jsonl results.earlier
toolkit=$(dirname "$(readlink -f "$(command -v nvcc)")")/..
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64:$toolkit/lib exec build/runner
