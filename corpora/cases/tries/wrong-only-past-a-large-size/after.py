from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.handle, b: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i0, i1 in T.grid(T.min((n + 63) // 64, 1024), 64):
        if i0 * 64 + i1 < n:
            B[i0 * 64 + i1] = A[i0 * 64 + i1]
