from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((32,), "int32"), B: T.Buffer((1,), "int32"), C: T.Buffer((32,), "int32")):
    for k in range(32):
        with T.sblock("sum"):
            vk = T.axis.reduce(32, k)
            with T.init():
                B[0] = 0
            B[0] = B[0] + A[vk]
    for t in range(32):
        C[t] = B[0]
