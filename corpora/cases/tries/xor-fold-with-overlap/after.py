from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "int32"), B: T.Buffer((1,), "int32")):
    B[0] = 0
    for k0, k1 in T.grid(63, 128):
        B[0] = T.bitwise_xor(B[0], A[k0 * 64 + k1])
