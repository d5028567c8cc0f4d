from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(a: T.handle, b: T.handle):
    n = T.int32()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for k in range(n - 1):
        if k == 0:
            B[0] = T.float32(0)
        B[0] = B[0] + A[k]
