from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 4096), "int8"), B: T.Buffer((64,), "int32")):
    P = T.sblock_alloc_buffer((64, 2), "int16")
    for i, j in T.grid(64, 2):
        P[i, j] = T.int16(0)
        for k in range(2048):
            P[i, j] = P[i, j] + T.Cast("int16", A[i, j * 2048 + k])
    for i in range(64):
        B[i] = T.Cast("int32", P[i, 0]) + T.Cast("int32", P[i, 1])
