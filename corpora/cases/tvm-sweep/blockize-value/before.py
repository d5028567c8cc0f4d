# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((16, 1), "float32"), B: T.Buffer((1, 16), "float32")):
        T.func_attr({"global_symbol": "transpose"})
        # with T.sblock("root"):
        for j, i in T.grid(1, 16):
            with T.sblock("transpose"):
                vj, vi = T.axis.remap("SS", [j, i])
                T.reads(A[vi, vj])
                T.writes(B[vj, vi])
                B[vj, vi] = A[vi, vj]
