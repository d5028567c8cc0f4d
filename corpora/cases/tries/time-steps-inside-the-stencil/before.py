from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for s, i in T.grid(50, 4094):
        A[i + 1] = A[i] + A[i + 2]
