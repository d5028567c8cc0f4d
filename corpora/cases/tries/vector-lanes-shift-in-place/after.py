from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for i0 in range(511):
        for i1 in T.vectorized(8):
            A[i0 * 8 + i1 + 7] = A[i0 * 8 + i1]
