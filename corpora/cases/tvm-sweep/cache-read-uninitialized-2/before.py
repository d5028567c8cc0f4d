# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((3, 4), "float32"), Y: T.Buffer((1, 2), "float32")):
        T.func_attr({"global_symbol": "blur"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((3, 2))
        for i, j in T.grid(3, 2):
            with T.sblock("across"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj:vj + 3])
                T.writes(B[vi, vj])
                B[vi, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
        for i, j in T.grid(1, 2):
            with T.sblock("down"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(B[vi:vi + 3, vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = B[vi, vj] + B[vi + 1, vj] + B[vi + 2, vj]
