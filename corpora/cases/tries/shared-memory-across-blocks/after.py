from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    C = T.sblock_alloc_buffer((4096,), "float32", scope="shared")
    for b in T.thread_binding(64, thread="blockIdx.x"):
        for x in T.thread_binding(64, thread="threadIdx.x"):
            C[b * 64 + x] = A[b * 64 + x]
        for x in T.thread_binding(64, thread="threadIdx.x"):
            B[b * 64 + x] = C[4095 - b * 64 - x]
