# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 3), "float32"), B: T.Buffer((3, 1), "float32"), C: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "matmul"})
        # with T.sblock("root"):
        C_rf = T.sblock_alloc_buffer((1, 3, 1))
        C_rf_global = T.sblock_alloc_buffer((1, 3, 1))
        for i, j, k_0, k_1 in T.grid(1, 1, 1, 3):
            with T.sblock("product_rf"):
                vk_1, vi, vj, vk_0 = T.axis.remap("SSSR", [k_1, i, j, k_0])
                T.reads(A[vi, vk_0 * 3 + vk_1], B[vk_0 * 3 + vk_1, vj])
                T.writes(C_rf[vi, vk_1, vj])
                with T.init():
                    C_rf[vk_1, vi, vj] = T.float32(0.0)
                C_rf[vi, vk_1, vj] = C_rf[vi, vk_1, vj] + A[vi, vk_0 * 3 + vk_1] * B[vk_0 * 3 + vk_1, vj]
        for i, j, k_1 in T.grid(1, 1, 3):
            with T.sblock("product"):
                vk_1, vi, vj = T.axis.remap("RSS", [k_1, i, j])
                T.reads(C_rf[vi, vk_1, vj])
                T.writes(C[vi, vj])
                with T.init():
                    C[vi, vj] = T.float32(0.0)
                C[vi, vj] = C[vi, vj] + C_rf[vi, vk_1, vj]
