from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(I: T.Buffer((8,), "uint8"), A: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32")):
    for i in range(8):
        B[i] = A[T.Cast("int32", I[i]) * 8 % 7]
