from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(ids: T.Buffer((2,), "int32"), A: T.Buffer((8,), "float32"), B: T.Buffer((2,), "float32")):
    for i in range(2):
        B[i] = A[(T.if_then_else(i > 0, ids[i - 1], 0) + T.if_then_else(i < 1, ids[i + 1], 0) + 2 * ids[i]) % 8]
