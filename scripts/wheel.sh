#!/usr/bin/env bash
# wheel.sh PYTHON, for ./dev wheel: a wheel in dist/ for that interpreter, which needs only the C and C++ runtimes.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The licences of the libraries that the wheel carries.
notices=$PWD/build-wheel/licenses
mkdir -p "$notices"
for package in libbenchmark-dev libboost-context-dev libcli11-dev libeigen3-dev libfmt-dev libicu-dev libpugixml-dev \
  librapidcheck-dev libz3-4 libzstd-dev llvm-19-dev nlohmann-json3-dev zlib1g-dev; do
  cp "/usr/share/doc/$package/copyright" "$notices/${package%-dev}"
done

# The wheels of all interpreters share one build, so that only the bindings are compiled again.
PYTHONPATH=$TIRPROOF_DEPS/backend "$1" -m pip wheel . --quiet --no-deps --no-build-isolation --wheel-dir "$work" \
  --config-settings build-dir=build-wheel \
  --config-settings cmake.define.TIRPROOF_DEPS="$TIRPROOF_DEPS" \
  --config-settings cmake.define.TIRPROOF_NOTICES="$notices" \
  --config-settings cmake.define.TIRPROOF_STATIC_LLVM=ON
# The baselines are timed in the user's own copy of each library.
auditwheel repair --exclude 'libopenblas.so*' --exclude 'libdnnl.so*' --wheel-dir dist "$work"/*.whl
