# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((4, 3), "float32"), Y: T.Buffer((2, 1), "float32")):
        T.func_attr({"global_symbol": "blur"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((3, 1))
        for i in T.vectorized(2):
            for ax0 in range(3):
                with T.sblock("across"):
                    vi = T.axis.opaque(4, i + ax0)
                    vj = T.axis.spatial(1, 0)
                    T.where(i < 1 or 2 <= ax0)
                    T.reads(X[vi, vj:vj + 3])
                    T.writes(B[vi % 3, vj])
                    B[vi % 3, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
            for j in range(1):
                with T.sblock("down"):
                    vi = T.axis.opaque(2, i)
                    vj = T.axis.spatial(1, j)
                    T.reads(B[T.min(T.min(vi % 3, (vi + 1) % 3), (vi + 2) % 3):T.min(T.min(vi % 3, (vi + 1) % 3), (vi + 2) % 3) + (T.max(T.max(vi % 3, (vi + 1) % 3), (vi + 2) % 3) + 1 - T.min(T.min(vi % 3, (vi + 1) % 3), (vi + 2) % 3)), vj])
                    T.writes(Y[vi, vj])
                    Y[vi, vj] = B[vi % 3, vj] + B[(vi + 1) % 3, vj] + B[(vi + 2) % 3, vj]
