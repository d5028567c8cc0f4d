from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    T.func_attr({"target": T.target("llvm")})
    for i in T.thread_binding(4, thread="vthread.x"):
        B[i] = A[i] + T.float32(1)
