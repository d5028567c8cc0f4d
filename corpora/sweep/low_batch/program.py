from tvm.script import tirx as T

N = 128
K = 128


@T.prim_func(s_tir=True)
def low_batch(x: T.handle, W: T.Buffer((N, K), "float32"), y: T.handle):
    batch = T.int32()
    X = T.match_buffer(x, (batch, 1, K), "float32")
    Y = T.match_buffer(y, (batch, 1, N), "float32")
    for b, i, j, k in T.grid(batch, 1, N, K):
        with T.sblock("product"):
            vb, vi, vj, vk = T.axis.remap("SSSR", [b, i, j, k])
            with T.init():
                Y[vb, vi, vj] = T.float32(0.0)
            Y[vb, vi, vj] = Y[vb, vi, vj] + X[vb, vi, vk] * W[vj, vk]
