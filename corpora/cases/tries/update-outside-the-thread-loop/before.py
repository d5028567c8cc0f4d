from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for i in range(64):
        B[i + 1] = A[i]
    B[0] = B[0] + T.float32(1)
