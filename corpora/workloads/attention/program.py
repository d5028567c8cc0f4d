from tvm.script import tirx as T

HEADS = 2
L = 128
D = 64
SCALE = D**-0.5


@T.prim_func(s_tir=True)
def attention(
    Q: T.Buffer((HEADS, L, D), "float32"),
    K: T.Buffer((HEADS, L, D), "float32"),
    V: T.Buffer((HEADS, L, D), "float32"),
    O: T.Buffer((HEADS, L, D), "float32"),
):
    QK = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    S = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    top = T.sblock_alloc_buffer((HEADS, L), "float32")
    E = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    total = T.sblock_alloc_buffer((HEADS, L), "float32")
    P = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    for h, i, j, k in T.grid(HEADS, L, L, D):
        with T.sblock("scores"):
            vh, vi, vj, vk = T.axis.remap("SSSR", [h, i, j, k])
            with T.init():
                QK[vh, vi, vj] = T.float32(0.0)
            QK[vh, vi, vj] = QK[vh, vi, vj] + Q[vh, vi, vk] * K[vh, vj, vk]
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("scale"):
            vh, vi, vj = T.axis.remap("SSS", [h, i, j])
            S[vh, vi, vj] = QK[vh, vi, vj] * T.float32(SCALE)
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("max"):
            vh, vi, vj = T.axis.remap("SSR", [h, i, j])
            with T.init():
                top[vh, vi] = T.float32(-3.4028234663852886e38)
            top[vh, vi] = T.max(top[vh, vi], S[vh, vi, vj])
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("exp"):
            vh, vi, vj = T.axis.remap("SSS", [h, i, j])
            E[vh, vi, vj] = T.exp(S[vh, vi, vj] - top[vh, vi])
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("sum"):
            vh, vi, vj = T.axis.remap("SSR", [h, i, j])
            with T.init():
                total[vh, vi] = T.float32(0.0)
            total[vh, vi] = total[vh, vi] + E[vh, vi, vj]
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("normalize"):
            vh, vi, vj = T.axis.remap("SSS", [h, i, j])
            P[vh, vi, vj] = E[vh, vi, vj] / total[vh, vi]
    for h, i, d, j in T.grid(HEADS, L, D, L):
        with T.sblock("values"):
            vh, vi, vd, vj = T.axis.remap("SSSR", [h, i, d, j])
            with T.init():
                O[vh, vi, vd] = T.float32(0.0)
            O[vh, vi, vd] = O[vh, vi, vd] + P[vh, vi, vj] * V[vh, vj, vd]
