from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for i in range(1, 4096):
        A[i] = A[i] + A[i - 1]
