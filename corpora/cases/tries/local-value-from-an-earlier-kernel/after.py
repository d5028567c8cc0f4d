from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    C = T.sblock_alloc_buffer((4096,), "float32", scope="local")
    for x in T.thread_binding(64, thread="threadIdx.x"):
        C[x] = A[x]
    for x in T.thread_binding(64, thread="threadIdx.x"):
        B[x] = C[x]
