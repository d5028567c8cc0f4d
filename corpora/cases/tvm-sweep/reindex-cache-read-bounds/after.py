# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1), "float32"), Y: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "prefix_sum"})
        # with T.sblock("root"):
        X_global = T.sblock_alloc_buffer((1, 3, 1))
        for i, j_0, j_1 in T.grid(1, 1, 5):
            with T.sblock("X_global"):
                vi = T.axis.spatial(1, i)
                vj = T.axis.spatial(1, j_0 * 5 + j_1)
                T.reads(X[vi, vj])
                T.writes(X_global[vj, vi % 3, vi // 3])
                X_global[vj, vi % 3, vi // 3] = X[vi, vj]
        for i, j_0, j_1 in T.grid(1, 1, 5):
            with T.sblock("scan"):
                vi = T.axis.spatial(1, i)
                vj = T.axis.opaque(1, j_0 * 5 + j_1)
                T.where(j_0 * 5 + j_1 < 1)
                T.reads(Y[vi, vj - 1], X_global[vj, vi % 3, vi // 3])
                T.writes(Y[vi, vj])
                Y[vi, vj] = T.if_then_else(vj > 0, Y[vi, vj - 1], T.float32(0.0)) + X_global[vj, vi % 3, vi // 3]
