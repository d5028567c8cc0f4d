from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def softmax(X: T.Buffer((M, N), "float32"), Y: T.Buffer((M, N), "float32")):
    top = T.sblock_alloc_buffer((M,), "float32")
    E = T.sblock_alloc_buffer((M, N), "float32")
    total = T.sblock_alloc_buffer((M,), "float32")
    for i, k in T.grid(M, N):
        with T.sblock("max"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                top[vi] = T.float32(-3.4028234663852886e38)
            top[vi] = T.max(top[vi], X[vi, vk])
    for i, j in T.grid(M, N):
        with T.sblock("exp"):
            vi, vj = T.axis.remap("SS", [i, j])
            E[vi, vj] = T.exp(X[vi, vj] - top[vi])
    for i, k in T.grid(M, N):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                total[vi] = T.float32(0.0)
            total[vi] = total[vi] + E[vi, vk]
    for i, j in T.grid(M, N):
        with T.sblock("scale"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = E[vi, vj] / total[vi]
