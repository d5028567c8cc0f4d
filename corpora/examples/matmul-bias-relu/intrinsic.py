# A 4 x 16 tile of a dense layer, 16 terms at a time. Each form is a description, and an implementation
# that works on whole rows.
from tvm.s_tir import TensorIntrin
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def update(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), C: T.Buffer((4, 16))):
    for i, j in T.grid(4, 16):
        for k in range(16):
            C[i, j] = C[i, j] + A[i, k] * B[k, j]


@T.prim_func(s_tir=True)
def update_rows(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), C: T.Buffer((4, 16))):
    for k in range(16):
        for i in T.unroll(4):
            for j in T.vectorized(16):
                C[i, j] = C[i, j] + A[i, k] * B[k, j]


@T.prim_func(s_tir=True)
def first(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), bias: T.Buffer((16,)), C: T.Buffer((4, 16))):
    for i, j in T.grid(4, 16):
        C[i, j] = bias[j]
        for k in range(16):
            C[i, j] = C[i, j] + A[i, k] * B[k, j]


@T.prim_func(s_tir=True)
def first_rows(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), bias: T.Buffer((16,)), C: T.Buffer((4, 16))):
    for i in T.unroll(4):
        for j in T.vectorized(16):
            C[i, j] = bias[j]
    for k in range(16):
        for i in T.unroll(4):
            for j in T.vectorized(16):
                C[i, j] = C[i, j] + A[i, k] * B[k, j]


@T.prim_func(s_tir=True)
def last(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), C: T.Buffer((4, 16))):
    for i, j in T.grid(4, 16):
        for k in range(16):
            C[i, j] = C[i, j] + A[i, k] * B[k, j]
        C[i, j] = T.max(C[i, j], T.float32(0))


@T.prim_func(s_tir=True)
def last_rows(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), C: T.Buffer((4, 16))):
    for k in range(16):
        for i in T.unroll(4):
            for j in T.vectorized(16):
                C[i, j] = C[i, j] + A[i, k] * B[k, j]
    for i in T.unroll(4):
        for j in T.vectorized(16):
            C[i, j] = T.max(C[i, j], T.float32(0))


@T.prim_func(s_tir=True)
def only(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), bias: T.Buffer((16,)), C: T.Buffer((4, 16))):
    for i, j in T.grid(4, 16):
        C[i, j] = bias[j]
        for k in range(16):
            C[i, j] = C[i, j] + A[i, k] * B[k, j]
        C[i, j] = T.max(C[i, j], T.float32(0))


@T.prim_func(s_tir=True)
def only_rows(A: T.Buffer((4, 16)), B: T.Buffer((16, 16)), bias: T.Buffer((16,)), C: T.Buffer((4, 16))):
    for i in T.unroll(4):
        for j in T.vectorized(16):
            C[i, j] = bias[j]
    for k in range(16):
        for i in T.unroll(4):
            for j in T.vectorized(16):
                C[i, j] = C[i, j] + A[i, k] * B[k, j]
    for i in T.unroll(4):
        for j in T.vectorized(16):
            C[i, j] = T.max(C[i, j], T.float32(0))


TensorIntrin.register(
    "dense_4x16x16",
    update,
    update_rows,
    first=(first, first_rows),
    last=(last, last_rows),
    only=(only, only_rows),
)
