from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for i in range(4095):
        B[i] = T.float32(1)
    B[4095] = T.float32(2)
