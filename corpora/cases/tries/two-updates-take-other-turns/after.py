from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(A: T.Buffer((4096, 3), "float32"), B: T.Buffer((4096,), "float32")):
    X = T.sblock_alloc_buffer((1,), "float32")
    for o in range(4096):
        X[0] = A[o, 0]
        for t in range(2):
            if t == o // 2 % 2:
                X[0] = X[0] + A[o, 1]
            if t == 1 - o // 2 % 2:
                X[0] = X[0] + A[o, 2]
        B[o] = X[0]
