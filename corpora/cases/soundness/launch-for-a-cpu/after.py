from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    T.func_attr({"target": T.target("llvm")})
    i = T.launch_thread("threadIdx.x", 4)
    B[i] = A[i] + T.float32(1)
