from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def rms_norm(X: T.Buffer((M, N), "float32"), G: T.Buffer((N,), "float32"), Y: T.Buffer((M, N), "float32")):
    squares = T.sblock_alloc_buffer((M,), "float32")
    factor = T.sblock_alloc_buffer((M,), "float32")
    for i, k in T.grid(M, N):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                squares[vi] = T.float32(0.0)
            squares[vi] = squares[vi] + X[vi, vk] * X[vi, vk]
    for i in range(M):
        with T.sblock("factor"):
            vi = T.axis.spatial(M, i)
            factor[vi] = T.rsqrt(squares[vi] / T.float32(N) + T.float32(1e-5))
    for i, j in T.grid(M, N):
        with T.sblock("scale"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = X[vi, vj] * factor[vi] * G[vj]
