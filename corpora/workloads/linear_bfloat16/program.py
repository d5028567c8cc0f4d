from tvm.script import tirx as T

M = 128
N = 128
K = 128


@T.prim_func(s_tir=True)
def linear_bfloat16(X: T.Buffer((M, K), "bfloat16"), W: T.Buffer((N, K), "bfloat16"), Y: T.Buffer((M, N), "float32")):
    T.func_attr({"layout_free_buffers": [1]})
    for i, j, k in T.grid(M, N, K):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = T.float32(0.0)
            Y[vi, vj] = Y[vi, vj] + T.Cast("float32", X[vi, vk]) * T.Cast("float32", W[vj, vk])
