#!/usr/bin/env bash
# What ./dev needs, and how it gets each thing that is missing: from the system on Debian 12, and otherwise
# from conda-forge and PyPI, into .deps/.

deps=${TIRPROOF_DEPS:-$PWD/.deps}
export TIRPROOF_DEPS=$deps
export PIP_DISABLE_PIP_VERSION_CHECK=1

# TIRPROOF_PACKAGES=conda-forge takes that route on Debian 12 too.
packages=${TIRPROOF_PACKAGES:-$(grep -qs '^PRETTY_NAME="Debian GNU/Linux 12 ' /etc/os-release && echo debian || echo conda-forge)}
conda=$(type -P micromamba mamba conda | head -n 1) || true

if [[ $packages == debian ]]; then
  # Debian's own, so that the Python package is built against the headers of python3-dev.
  python=/usr/bin/python3
  compilers=(CC="${CC:-clang-19}" CXX="${CXX:-clang++-19}")
else
  python=$deps/tools/bin/python
  compilers=(CC="${CC:-clang}" CXX="${CXX:-clang++}")
  export PATH=$deps/tools/bin:$PATH CMAKE_PREFIX_PATH=$deps/tools
  # The system's linker and loader do not look there, and an installed copy keeps this path.
  LDFLAGS="${LDFLAGS:--fuse-ld=mold} -L$deps/tools/lib -Wl,-rpath,$deps/tools/lib"
fi

with_compilers() { env "${compilers[@]}" LDFLAGS="${LDFLAGS:--fuse-ld=mold}" "$@"; }

need_packages() {
  if [[ $packages != debian ]]; then
    echo "This command needs Debian 12, for its packages $*." >&2
    exit 2
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing from Debian: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# provide NAME INSTALLER ITEM...: runs `INSTALLER $deps/NAME ITEM...`, unless that has succeeded before.
provide() {
  local folder=$deps/$1 installer=$2
  shift 2
  [[ -f $folder/.installed && $(<"$folder/.installed") == "$*" ]] && return
  echo "Installing into $folder: $*"
  rm -rf "$folder"
  "$installer" "$folder" "$@"
  echo "$*" >"$folder/.installed"
}

wheels() { "$python" -m pip install --quiet --no-deps --root-user-action ignore --target "$@"; }

environment() {
  "$python" -m venv --without-pip "$1"
  "$python" -m pip --python "$1/bin/python" install --quiet --no-compile "${@:2}"
}

conda_packages() {
  if [[ ! $conda ]]; then
    echo "On this system ./dev takes its tools from conda-forge. Install micromamba, mamba or conda, and run it again." >&2
    exit 2
  fi
  "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >/dev/null
}

# NVIDIA's wheels, laid out as a toolkit is.
cuda_wheels() {
  wheels "$1/wheels" "${@:2}"
  mv "$1"/wheels/nvidia/cu*/* "$1"
}

# need_group NAME: an environment with that dependency group of pyproject.toml.
need_group() {
  local requirements
  mapfile -t requirements < <("$python" -c 'import sys, tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["dependency-groups"][sys.argv[1]], sep="\n")' "$1")
  provide "$1" environment "${requirements[@]}"
}

need_build_tools() {
  if [[ $packages == debian ]]; then
    need_packages ca-certificates clang-19 cmake g++ libbenchmark-dev libboost-context-dev libcli11-dev libeigen3-dev \
      libfmt-dev libgmock-dev libgtest-dev libicu-dev libpugixml-dev librapidcheck-dev llvm-19-dev mold ninja-build \
      nlohmann-json3-dev python3-pip
  else
    provide tools conda_packages benchmark binutils clangxx=19 cli11 cmake eigen=3.4 fmt gcc=14 git gmock gtest gxx=14 \
      icu libboost-devel llvmdev=19 mold ninja nlohmann_json pip pugixml python=3.12 rapidcheck xz zlib zstd
  fi
  provide z3 wheels z3-solver==5.1.0.0
}

need_test_tools() {
  [[ $packages != debian ]] || need_packages cvc5 libzstd-dev python3-dev python3-venv texlive-latex-recommended \
    valgrind xz-utils zlib1g-dev
  need_group test
  # 13.3 is the first that assembles for Hopper.
  provide tile cuda_wheels nvidia-cuda-{tileiras,nvcc,cuobjdump,nvdisasm}=='13.3.*' nvidia-nvvm=='13.3.*'
  if ! command -v nvcc >/dev/null; then
    provide cuda cuda_wheels nvidia-cuda-{nvcc,nvrtc,runtime,crt,cccl}=='13.0.*' nvidia-{nvvm,cublas}=='13.0.*'
    export CUDA_HOME=$deps/cuda PATH=$deps/cuda/bin:$PATH
  fi
  if [[ $conda ]]; then
    provide blas conda_packages openblas onednn
  else
    echo "There is no micromamba, mamba or conda, so the current OpenBLAS and oneDNN of conda-forge are left out."
  fi
}

need_lint_tools() {
  need_packages clang-22 clang-format-19 clang-tidy-22 git python3-pip python3-venv shellcheck
  need_group lint
}

need_wheel_tools() {
  need_packages libzstd-dev python3-venv zlib1g-dev
  provide backend wheels nanobind==3.1.0 packaging pathspec scikit-build-core==1.2.1
  provide repair environment auditwheel==6.8.2 patchelf==0.19.3.0
}
