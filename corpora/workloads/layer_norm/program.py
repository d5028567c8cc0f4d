from tvm.script import tirx as T

M = 128
N = 128


@T.prim_func(s_tir=True)
def layer_norm(
    X: T.Buffer((M, N), "float32"),
    G: T.Buffer((N,), "float32"),
    B: T.Buffer((N,), "float32"),
    Y: T.Buffer((M, N), "float32"),
):
    total = T.sblock_alloc_buffer((M,), "float32")
    D = T.sblock_alloc_buffer((M, N), "float32")
    squares = T.sblock_alloc_buffer((M,), "float32")
    for i, k in T.grid(M, N):
        with T.sblock("sum"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                total[vi] = T.float32(0.0)
            total[vi] = total[vi] + X[vi, vk]
    for i, j in T.grid(M, N):
        with T.sblock("centre"):
            vi, vj = T.axis.remap("SS", [i, j])
            D[vi, vj] = X[vi, vj] - total[vi] / T.float32(N)
    for i, k in T.grid(M, N):
        with T.sblock("variance"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                squares[vi] = T.float32(0.0)
            squares[vi] = squares[vi] + D[vi, vk] * D[vi, vk]
    for i, j in T.grid(M, N):
        with T.sblock("scale"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = D[vi, vj] * T.rsqrt(squares[vi] / T.float32(N) + T.float32(1e-5)) * G[vj] + B[vj]
