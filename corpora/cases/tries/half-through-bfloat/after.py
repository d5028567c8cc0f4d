from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float16"), B: T.Buffer((4096,), "float16")):
    for i in range(4096):
        B[i] = T.Cast("float16", T.Cast("bfloat16", A[i]))
