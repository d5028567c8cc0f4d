from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for i in range(2048):
        x = A[i]
        A[i] = A[4095 - i]
        A[4095 - i] = x
