from tvm.script import tirx as T

N = 128
K = 128


@T.prim_func(s_tir=True)
def low_batch_relu(x: T.handle, W: T.Buffer((K, N), "float32"), y: T.handle):
    batch = T.int32()
    X = T.match_buffer(x, (batch, K), "float32")
    Y = T.match_buffer(y, (batch, N), "float32")
    P = T.sblock_alloc_buffer((batch, N), "float32")
    for b, j, k in T.grid(batch, N, K):
        with T.sblock("product"):
            vb, vj, vk = T.axis.remap("SSR", [b, j, k])
            with T.init():
                P[vb, vj] = T.float32(0.0)
            P[vb, vj] = P[vb, vj] + X[vb, vk] * W[vk, vj]
    for b, j in T.grid(batch, N):
        with T.sblock("relu"):
            vb, vj = T.axis.remap("SS", [b, j])
            Y[vb, vj] = T.max(P[vb, vj], T.float32(0.0))
