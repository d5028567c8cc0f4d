# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 3), "float32"), B: T.Buffer((1, 3), "float32"), C: T.Buffer((1, 3), "float32")):
        T.func_attr({"global_symbol": "add"})
        # with T.sblock("root"):
        C_global = T.sblock_alloc_buffer((1, 3))
        for i, j_0_0 in T.grid(1, 1):
            for j_0_1 in T.parallel(2):
                for j_1 in range(3):
                    with T.sblock("add"):
                        vi = T.axis.spatial(1, 0)
                        vj = T.axis.spatial(3, j_1)
                        T.where(j_0_0 * 2 + j_0_1 < 1)
                        T.reads(A[vi, vj], B[vi, vj])
                        T.writes(C_global[vi, vj])
                        C_global[vi, vj] = A[vi, vj] + B[vi, vj]
                    with T.sblock("C_global"):
                        v0 = T.axis.spatial(1, 0)
                        v1 = T.axis.spatial(3, j_1)
                        T.reads(C_global[v0, v1])
                        T.writes(C[v0, v1])
                        C[v0, v1] = C_global[v0, v1]
