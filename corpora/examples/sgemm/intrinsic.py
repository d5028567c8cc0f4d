# C += A . B for tiles of any size, by a BLAS library.
from tvm.s_tir import TensorIntrin
from tvm.script import tirx as T

ROW_MAJOR = 101
NO_TRANSPOSE = 111


@T.prim_func(s_tir=True)
def product(a: T.handle, b: T.handle, c: T.handle):
    m, n, k = T.int32(), T.int32(), T.int32()
    A = T.match_buffer(a, (m, k), "float32", offset_factor=1)
    B = T.match_buffer(b, (k, n), "float32", offset_factor=1)
    C = T.match_buffer(c, (m, n), "float32", offset_factor=1)
    for i, j, r in T.grid(m, n, k):
        C[i, j] = C[i, j] + A[i, r] * B[r, j]


@T.prim_func(s_tir=True)
def call_sgemm(a: T.handle, b: T.handle, c: T.handle):
    m, n, k = T.int32(), T.int32(), T.int32()
    lda, ldb, ldc = T.int32(), T.int32(), T.int32()
    A = T.match_buffer(a, (m, k), "float32", strides=(lda, 1), offset_factor=1)
    B = T.match_buffer(b, (k, n), "float32", strides=(ldb, 1), offset_factor=1)
    C = T.match_buffer(c, (m, n), "float32", strides=(ldc, 1), offset_factor=1)
    T.call_extern(
        "void", "cblas_sgemm", ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, m, n, k,
        T.float32(1), A.access_ptr("r"), lda, B.access_ptr("r"), ldb,
        T.float32(1), C.access_ptr("rw"), ldc,
    )


TensorIntrin.register("sgemm", product, call_sgemm)
