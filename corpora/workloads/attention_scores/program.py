from tvm.script import tirx as T

HEADS = 8
L = 128
D = 64


@T.prim_func(s_tir=True)
def attention_scores(
    Q: T.Buffer((T.int64(HEADS), T.int64(L), T.int64(D)), "float32"),
    K: T.Buffer((T.int64(HEADS), T.int64(L), T.int64(D)), "float32"),
    S: T.Buffer((T.int64(HEADS), T.int64(L), T.int64(L)), "float32"),
):
    P = T.sblock_alloc_buffer((T.int64(HEADS), T.int64(L), T.int64(L)), "float32")
    for h, i, j, k in T.grid(T.int64(HEADS), T.int64(L), T.int64(L), T.int64(D)):
        with T.sblock("product"):
            vh, vi, vj, vk = T.axis.remap("SSSR", [h, i, j, k])
            with T.init():
                P[vh, vi, vj] = T.float32(0.0)
            P[vh, vi, vj] = P[vh, vi, vj] + Q[vh, vi, vk] * K[vh, vj, vk]
    for h, i, j in T.grid(T.int64(HEADS), T.int64(L), T.int64(L)):
        with T.sblock("mask"):
            vh, vi, vj = T.axis.remap("SSS", [h, i, j])
            S[vh, vi, vj] = T.if_then_else(vj <= vi, P[vh, vi, vj] * T.float32(0.125), T.float32(-10000.0))
