from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for i in range(4096):
        B[i] = T.Select(A[i] >= T.float32(0), T.float32(2), T.float32(1))
