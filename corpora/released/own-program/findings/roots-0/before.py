# from tvm.script import tirx as T

@T.prim_func(s_tir=True)
def roots(var_A: T.handle, var_B: T.handle):
    n = T.int32()
    A = T.match_buffer(var_A, (n,))
    B = T.match_buffer(var_B, (n,))
    for i in range(n):
        with T.sblock("roots"):
            vi = T.axis.spatial(n, i)
            T.reads(A[T.Cast("int32", T.sqrt(T.Cast("float32", vi)))])
            T.writes(B[vi])
            B[vi] = A[T.Cast("int32", T.sqrt(T.Cast("float32", vi)))]
