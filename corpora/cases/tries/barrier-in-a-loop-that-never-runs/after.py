from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for b in T.thread_binding(64, thread="blockIdx.x"):
        for x in T.thread_binding(64, thread="threadIdx.x"):
            A[b * 64 + x] = T.exp(A[b * 64 + x])
            for r in range(b):
                T.tvm_storage_sync("shared")
            B[b * 64 + x] = A[b * 64 + 63 - x]
