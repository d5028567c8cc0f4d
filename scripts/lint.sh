#!/usr/bin/env bash
# lint.sh check|format, for ./dev. Programs under corpora/ are data, and are left alone.
set -euo pipefail

# The files that git has or would add, that match a pattern.
files() { git ls-files --cached --others --exclude-standard -- "$@" ':!corpora' | sort -u; }

mapfile -t cxx < <(files '*.cpp' '*.h')
if [[ $1 == format ]]; then
  clang-format-19 -i "${cxx[@]}"
  ruff check --quiet --fix-only
  ruff format --quiet
  exit
fi

echo "walls"
python3 scripts/walls.py

echo "clang-format"
clang-format-19 --dry-run --Werror "${cxx[@]}"

echo "ruff"
ruff format --quiet --diff
ruff check --quiet

echo "mypy"
mapfile -t scripts < <(files '*.py' ':!python/tirproof/' ':!*/tests/*' ':!*conftest.py')
mypy python/tirproof "${scripts[@]}"

echo "shellcheck"
mapfile -t shell < <(files '*.sh' '*.sbatch' dev .ci/run)
shellcheck --external-sources "${shell[@]}"

echo "clang-tidy"
# A folder that is compiled as one unit is linted as one. A file outside the build borrows another's flags.
mapfile -t units < <(grep -o "$PWD/build-lint/[^ \"]*/unity_[^ \"]*\.cxx" build-lint/compile_commands.json | sort -u)
{
  printf '%s\n' "${units[@]}"
  files '*.cpp' | grep -vxFf <(sed -n "s|^#include \"$PWD/\(.*\)\"|\1|p" "${units[@]}")
} | xargs --delimiter '\n' --max-procs "$(nproc)" --max-args 1 clang-tidy-22 -p build-lint --quiet --extra-arg="-I$PWD"
