from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 4096), "int8"), B: T.Buffer((64,), "int32")):
    for i in range(64):
        B[i] = 0
        for k in range(4096):
            B[i] = B[i] + T.Cast("int32", A[i, k])
