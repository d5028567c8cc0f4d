# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 8), "int8"), B: T.Buffer((1, 8), "int8"), C: T.Buffer((1, 1), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        for i, j in T.grid(1, 1):
            with T.sblock("product_k_common"):
                T.reads()
                T.writes()
                with T.sblock("product_k0_partition"):
                    T.reads()
                    T.writes()
                    for k0 in range(7):
                        with T.sblock("product_k0"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k0])
                            T.reads(A[0, 0:7], B[0, 0:7])
                            T.writes(C[0, 0])
                            with T.init():
                                C[vi, vj] = 0
                            C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
                with T.sblock("product_k1_partition"):
                    T.reads()
                    T.writes()
                    for k1 in range(7, 8):
                        with T.sblock("product_k1"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k1])
                            T.reads(A[0, 7], B[0, 7])
                            T.writes(C[0, 0])
                            with T.init():
                                C[vi, vj] = 0
                            C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
