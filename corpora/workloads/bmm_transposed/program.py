from tvm.script import tirx as T

BATCH = 12
M = 128
N = 128
K = 128


@T.prim_func(s_tir=True)
def bmm_transposed(
    A: T.Buffer((BATCH, M, K), "float32"),
    B: T.Buffer((BATCH, N, K), "float32"),
    C: T.Buffer((BATCH, M, N), "float32"),
):
    for b, i, j, k in T.grid(BATCH, M, N, K):
        with T.sblock("product"):
            vb, vi, vj, vk = T.axis.remap("SSSR", [b, i, j, k])
            with T.init():
                C[vb, vi, vj] = T.float32(0.0)
            C[vb, vi, vj] = C[vb, vi, vj] + A[vb, vi, vk] * B[vb, vj, vk]
