from __future__ import annotations

# from tvm_tirx.script import tirx as T

@T.function
def mm(A: T.Tensor((8, 8), T.float32), B: T.Tensor((8, 8), T.float32), C: T.Tensor((8, 8), T.float32)):
    Y = T.alloc_tensor(ty_args=[T.Tensor((8, 8), T.float32)])
    for i in range(8):
        for j in range(8):
            Y[i, j] = T.float32(0.0)
            for k in range(8):
                Y[i, j] = Y[i, j] + B[k, j] * A[i, k]
    for i_1 in T.parallel(0, 8):
        for j_1 in range(8):
            C[i_1, j_1] = T.max(Y[i_1, j_1], T.float32(0.0))
