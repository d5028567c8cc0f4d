# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 5), "float32"), Y: T.Buffer((1, 5), "float32")):
        T.func_attr({"global_symbol": "prefix_sum"})
        # with T.sblock("root"):
        for i, j in T.grid(1, 5):
            with T.sblock("scan"):
                vi = T.axis.spatial(1, i)
                vj = T.axis.opaque(5, j)
                T.reads(Y[vi, vj - 1], X[vi, vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = T.if_then_else(vj > 0, Y[vi, vj - 1], T.float32(0.0)) + X[vi, vj]
