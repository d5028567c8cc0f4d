from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for i0, i1 in T.grid(64, 64):
        if i1 > 0:
            A[i0 * 64 + i1] = A[i0 * 64 + i1] + A[i0 * 64 + i1 - 1]
