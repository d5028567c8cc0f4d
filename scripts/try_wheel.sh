#!/usr/bin/env bash
# try_wheel.sh FOLDER: installs the wheel in FOLDER into a new environment, and does each job with it.
# It is for a machine with no LLVM and no checkout.
set -euo pipefail
wheels=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

python3 -m venv environment
PATH=$work/environment/bin:$PATH
pip download --quiet --no-deps --no-index --find-links "$wheels" tirproof
pip install --quiet tirproof-*.whl

set -x
tirproof --version
tirproof tune matmul --shape 64x96x80 --seconds 2 -o schedule.py
tirproof prove matmul --shape 64x96x80 --schedule schedule.py
tirproof sweep matmul softmax --count 50 --out sweep
tirproof bench matmul --shape 64x96x80 --schedule schedule.py --quick --out bench
tirproof report bench -o table.tex
python - <<'PYTHON'
import numpy as np
import tirproof
from tirproof import te

A = te.placeholder((64,), "float32", name="A")
sch = tirproof.Schedule(te.create_prim_func([A, te.compute((64,), lambda i: A[i] * 2, name="B")]))
sch.vectorize(*sch.get_loops(sch.get_block("B")))
a, b = np.arange(64, dtype="float32"), np.empty(64, "float32")
tirproof.build(sch)(a, b)
assert sch.prove() and (b == 2 * a).all()
PYTHON
