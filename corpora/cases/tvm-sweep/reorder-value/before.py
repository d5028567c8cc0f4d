# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4, 6), "float32")):
        T.func_attr({"global_symbol": "stencil"})
        # with T.sblock("root"):
        for i, j in T.grid(3, 4):
            with T.sblock("relax"):
                vi = T.axis.opaque(3, i)
                vj = T.axis.opaque(4, j)
                T.reads(A[vi:vi + 2, vj:vj + 3])
                T.writes(A[vi + 1, vj + 1])
                A[vi + 1, vj + 1] = (A[vi, vj + 2] + A[vi + 1, vj] + A[vi + 1, vj + 2]) * T.float32(0.25)
