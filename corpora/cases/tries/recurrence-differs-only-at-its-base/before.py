from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    B[0] = A[0]
    for i in range(1, 4096):
        B[i] = B[i - 1] * A[i]
