from tvm.script import tirx as T

N = 128
K = 128


@T.prim_func(s_tir=True)
def gemv(W: T.Buffer((N, K), "float32"), X: T.Buffer((K,), "float32"), Y: T.Buffer((N,), "float32")):
    for i, k in T.grid(N, K):
        with T.sblock("product"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                Y[vi] = T.float32(0.0)
            Y[vi] = Y[vi] + W[vi, vk] * X[vk]
