from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for x in T.thread_binding(64, thread="threadIdx.x"):
            B[x + 1] = A[x]
        B[0] = B[0] + T.float32(1)
