from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((32,), "int32"), B: T.Buffer((1,), "int32"), C: T.Buffer((32,), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for k in T.thread_binding(32, thread="threadIdx.x"):
            with T.sblock("sum"):
                vk = T.axis.reduce(32, k)
                with T.init():
                    B[0] = 0
                B[0] = B[0] + A[vk]
            T.tvm_storage_sync("shared")
        for t in T.thread_binding(32, thread="threadIdx.x"):
            C[t] = B[0]
