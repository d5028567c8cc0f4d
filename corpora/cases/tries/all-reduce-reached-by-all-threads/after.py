from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((32,), "int32"), B: T.Buffer((1,), "int32")):
    for t in T.thread_binding(32, thread="threadIdx.x"):
        for k in T.thread_binding(32, thread="threadIdx.x"):
            with T.sblock("sum"):
                vk = T.axis.reduce(16, k - 16)
                T.where(k >= 16)
                with T.init():
                    B[0] = 0
                B[0] = B[0] + A[vk]
