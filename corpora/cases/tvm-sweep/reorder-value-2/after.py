# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 4), "int8"), B: T.Buffer((2, 4), "int8"), C: T.Buffer((1, 2), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        for i, j_k_fused_1, j_k_fused_0 in T.grid(1, 3, 3):
            with T.sblock("product"):
                vi = T.axis.spatial(1, i)
                vj = T.axis.spatial(2, (j_k_fused_0 * 3 + j_k_fused_1) // 4)
                vk = T.axis.reduce(4, (j_k_fused_0 * 3 + j_k_fused_1) % 4)
                T.where(j_k_fused_0 * 3 + j_k_fused_1 < 8)
                T.reads(A[vi, vk], B[vj, vk])
                T.writes(C[vi, vj])
                with T.init():
                    C[vi, vj] = 0
                C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
