from tvm.script import tirx as T

M = 128
N = 128
K = 128


@T.prim_func(s_tir=True)
def linear_int8(X: T.Buffer((M, K), "int8"), W: T.Buffer((N, K), "int8"), Y: T.Buffer((M, N), "int32")):
    T.func_attr({"layout_free_buffers": [1]})
    for i, j, k in T.grid(M, N, K):
        with T.sblock("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = 0
            Y[vi, vj] = Y[vi, vj] + T.Cast("int32", X[vi, vk]) * T.Cast("int32", W[vj, vk])
