from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "int32"), B: T.Buffer((4096,), "int32")):
    B[0] = 3
    for i in range(T.min(T.max(B[0], 0), 64)):
        B[i + 1] = A[i]
