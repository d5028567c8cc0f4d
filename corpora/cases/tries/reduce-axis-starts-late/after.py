from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((64, 4096), "float32"), B: T.Buffer((64,), "float32")):
    for i, k in T.grid(64, 4096):
        with T.sblock("sum"):
            vi = T.axis.spatial(64, i)
            vk = T.axis.reduce((1, 4096), k)
            with T.init():
                B[vi] = T.float32(0)
            B[vi] = B[vi] + A[vi, vk]
