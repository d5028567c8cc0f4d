from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((32, 32), "float32"), B: T.Buffer((32, 32), "float32")):
    for i in T.thread_binding(32, thread="threadIdx.x"):
        for j in T.thread_binding(32, thread="threadIdx.x"):
            B[i, j] = A[i, j]
