from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 64), "float32"), B: T.Buffer((64, 64), "float32")):
    for i in range(32):
        with T.sblock("rows"):
            vi = T.axis.spatial(32, i)
            V = T.match_buffer(A[vi * 2, 0:128], (128,), "float32")
            for j in range(128):
                B[vi * 2 + j // 64, j % 64] = V[j]
