from tvm.script import tirx as T

HEADS = 2
L = 128
D = 64


@T.prim_func(s_tir=True)
def attention_half(
    Q: T.Buffer((HEADS, L, D), "float16"),
    K: T.Buffer((HEADS, L, D), "float16"),
    V: T.Buffer((HEADS, L, D), "float16"),
    O: T.Buffer((HEADS, L, D), "float16"),
):
    S = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    top = T.sblock_alloc_buffer((HEADS, L), "float32")
    P = T.sblock_alloc_buffer((HEADS, L, L), "float32")
    total = T.sblock_alloc_buffer((HEADS, L), "float32")
    Y = T.sblock_alloc_buffer((HEADS, L, D), "float32")
    for h, i, j, d in T.grid(HEADS, L, L, D):
        with T.sblock("scores"):
            vh, vi, vj, vd = T.axis.remap("SSSR", [h, i, j, d])
            with T.init():
                S[vh, vi, vj] = T.float32(0.0)
            S[vh, vi, vj] = S[vh, vi, vj] + T.Cast("float32", Q[vh, vi, vd]) * T.Cast("float32", K[vh, vj, vd])
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("max"):
            vh, vi, vj = T.axis.remap("SSR", [h, i, j])
            with T.init():
                top[vh, vi] = T.min_value("float32")
            top[vh, vi] = T.max(top[vh, vi], S[vh, vi, vj])
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("exp"):
            vh, vi, vj = T.axis.remap("SSS", [h, i, j])
            P[vh, vi, vj] = T.exp((S[vh, vi, vj] - top[vh, vi]) * T.float32(D**-0.5))
    for h, i, j in T.grid(HEADS, L, L):
        with T.sblock("sum"):
            vh, vi, vj = T.axis.remap("SSR", [h, i, j])
            with T.init():
                total[vh, vi] = T.float32(0.0)
            total[vh, vi] = total[vh, vi] + P[vh, vi, vj]
    for h, i, d, j in T.grid(HEADS, L, D, L):
        with T.sblock("values"):
            vh, vi, vd, vj = T.axis.remap("SSSR", [h, i, d, j])
            with T.init():
                Y[vh, vi, vd] = T.float32(0.0)
            Y[vh, vi, vd] = Y[vh, vi, vd] + P[vh, vi, vj] * T.Cast("float32", V[vh, vj, vd])
    for h, i, d in T.grid(HEADS, L, D):
        with T.sblock("divide"):
            vh, vi, vd = T.axis.remap("SSS", [h, i, d])
            O[vh, vi, vd] = T.Cast("float16", Y[vh, vi, vd] / total[vh, vi])
