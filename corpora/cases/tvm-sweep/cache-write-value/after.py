# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 4), "int8"), B: T.Buffer((1, 4), "int8"), C: T.Buffer((1, 1), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        C_global = T.sblock_alloc_buffer((1, 1), "int32")
        for i_init, j_init in T.grid(1, 1):
            with T.sblock("product_init"):
                vi, vj = T.axis.remap("SS", [i_init, j_init])
                T.reads()
                T.writes(C_global[vi, vj])
                C_global[vi, vj] = 0
        for i, j in T.grid(1, 1):
            with T.sblock("product_update_k_common"):
                T.reads()
                T.writes()
                with T.sblock("product_update_k0_partition"):
                    T.reads()
                    T.writes()
                    for k0 in range(2):
                        with T.sblock("product_update_k0"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k0])
                            T.reads(C[0, 0], A[0, 0:2], B[0, 0:2])
                            T.writes(C[0, 0])
                            C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
                with T.sblock("product_update_k1_partition"):
                    T.reads()
                    T.writes()
                    for k1 in range(2, 4):
                        with T.sblock("product_update_k1"):
                            vi, vj, vk = T.axis.remap("SSR", [i, j, k1])
                            T.reads(C[0, 0], A[0, 2:4], B[0, 2:4])
                            T.writes(C[0, 0])
                            C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
        for ax0, ax1 in T.grid(1, 1):
            with T.sblock("C_global"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(C_global[v0, v1])
                T.writes(C[v0, v1])
                C[v0, v1] = C_global[v0, v1]
