from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((32,), "int32"), B: T.Buffer((1,), "int32")):
    for k in range(16):
        with T.sblock("sum"):
            vk = T.axis.reduce(16, k)
            with T.init():
                B[0] = 0
            B[0] = B[0] + A[vk]
