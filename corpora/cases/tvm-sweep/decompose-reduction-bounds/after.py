# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1), "int8"), B: T.Buffer((1, 1), "int8"), C: T.Buffer((1, 1), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        for j_1_init, j_2_init in T.grid(3, 3):
            with T.sblock("product_init"):
                vi = T.axis.spatial(1, 0)
                vj = T.axis.spatial(1, j_1_init * 3 + j_2_init)
                T.reads()
                T.writes(C[vi, vj])
                C[vi, vj] = 0
        for i, j_0, j_1, j_2, k in T.grid(1, 1, 3, 3, 1):
            with T.sblock("product_update"):
                vi = T.axis.spatial(1, 0)
                vj = T.axis.spatial(1, j_1 * 3 + j_2)
                vk = T.axis.reduce(1, 0)
                T.where((j_0 * 3 + j_1) * 3 + j_2 < 1)
                T.reads(C[vi, vj], A[vi, vk], B[vj, vk])
                T.writes(C[vi, vj])
                C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
