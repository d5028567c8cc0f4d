from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    C = T.sblock_alloc_buffer((4096,), "float32", scope="shared")
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for x in T.thread_binding(64, thread="threadIdx.x"):
            C[x] = A[x]
            C[x] = C[(x + 1) % 64]
            B[x] = C[x]
