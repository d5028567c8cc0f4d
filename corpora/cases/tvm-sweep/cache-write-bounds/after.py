# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2, 3), "float32")):
        T.func_attr({"global_symbol": "stencil"})
        # with T.sblock("root"):
        A_global = T.sblock_alloc_buffer((1, 1))
        for i, j in T.grid(1, 1):
            with T.sblock("relax"):
                vi = T.axis.opaque(1, i)
                vj = T.axis.opaque(1, j)
                T.reads(A_global[vi - 1:vi - 1 + 2, vj - 1:vj - 1 + 3])
                T.writes(A_global[vi, vj])
                A_global[vi, vj] = (A_global[vi - 1, vj + 1] + A_global[vi, vj - 1] + A_global[vi, vj + 1]) * T.float32(0.25)
        for ax0, ax1 in T.grid(1, 1):
            with T.sblock("A_global"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(A_global[v0, v1])
                T.writes(A[1 + v0, 1 + v1])
                A[1 + v0, 1 + v1] = A_global[v0, v1]
