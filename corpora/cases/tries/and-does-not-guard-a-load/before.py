from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096,), "float32"), B: T.Buffer((4096,), "float32")):
    for i in range(4096):
        if i < 4095:
            if A[i + 1] > T.float32(0):
                B[i] = A[i]
