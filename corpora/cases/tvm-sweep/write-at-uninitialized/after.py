# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2, 1), "float32"), B: T.Buffer((2, 1), "float32"), C: T.Buffer((2, 1), "float32")):
        T.func_attr({"global_symbol": "add"})
        # with T.sblock("root"):
        C_global = T.sblock_alloc_buffer((2, 1))
        for i_0, i_1_0, i_1_1 in T.grid(2, 1, 5):
            for j in range(1):
                with T.sblock("add"):
                    vi = T.axis.spatial(2, i_0 + (i_1_0 * 5 + i_1_1))
                    vj = T.axis.spatial(1, j)
                    T.where(i_1_0 * 5 + i_1_1 < 1)
                    T.reads(A[vi, vj], B[vi, vj])
                    T.writes(C_global[vi, vj])
                    C_global[vi, vj] = A[vi, vj] + B[vi, vj]
            with T.sblock("C_global"):
                v0, v1, v2 = T.axis.remap("SSS", [i_1_0, i_0, i_1_1])
                T.reads(C_global[v0 * 5 + v1 + v2, 0])
                T.writes(C[v0 * 5 + v1 + v2, 0])
                T.sblock_attr({"auto_copy": True})
                for ax0, ax1 in T.grid(1, 1):
                    C[v0 * 5 + v1 + v2 + ax0, ax1] = C_global[v0 * 5 + v1 + v2 + ax0, ax1]
