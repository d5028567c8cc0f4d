from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for i in range(4096):
        A[i] = T.exp(A[i])
    for i in range(4096):
        B[i] = A[i // 64 * 64 + 63 - i % 64]
