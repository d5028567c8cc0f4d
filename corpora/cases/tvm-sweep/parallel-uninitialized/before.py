# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 3), "float32"), B: T.Buffer((1, 3), "float32"), C: T.Buffer((1, 3), "float32")):
        T.func_attr({"global_symbol": "add"})
        # with T.sblock("root"):
        for i, j in T.grid(1, 3):
            with T.sblock("add"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(A[vi, vj], B[vi, vj])
                T.writes(C[vi, vj])
                C[vi, vj] = A[vi, vj] + B[vi, vj]
