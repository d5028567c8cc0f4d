from tvm.script import tirx as T

N = 128
K = 1024


@T.prim_func(s_tir=True)
def gemv_int4(
    W: T.Buffer((N, K // 8), "uint32"),
    S: T.Buffer((N, K // 128), "float16"),
    X: T.Buffer((K,), "float16"),
    Y: T.Buffer((N,), "float32"),
):
    for i, k in T.grid(N, K):
        with T.sblock("product"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                Y[vi] = T.float32(0.0)
            Y[vi] = Y[vi] + (
                T.Cast("float32", (W[vi, vk // 8] >> T.Cast("uint32", vk % 8 * 4)) & T.uint32(15))
                - T.float32(8.0)
            ) * T.Cast("float32", S[vi, vk // 128]) * T.Cast("float32", X[vk])
