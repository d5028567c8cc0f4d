from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32")):
    for i0, i1 in T.grid(64, 65):
        if i0 * 64 + i1 < 4096:
            A[i0 * 64 + i1] = A[i0 * 64 + i1] * T.float32(2)
