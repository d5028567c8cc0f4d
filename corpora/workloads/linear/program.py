from tvm.script import tirx as T

M = 128
N = 128
K = 128


@T.prim_func(s_tir=True)
def linear(X: T.Buffer((M, K), "float32"), W: T.Buffer((N, K), "float32"), Y: T.Buffer((M, N), "float32")):
    T.func_attr({"layout_free_buffers": [1]})
    for i, j, k in T.grid(M, N, K):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = T.float32(0.0)
            Y[vi, vj] = Y[vi, vj] + X[vi, vk] * W[vj, vk]
