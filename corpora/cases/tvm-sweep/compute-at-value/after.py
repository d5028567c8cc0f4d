# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((3, 1), "int8"), B: T.Buffer((1, 1), "int8"), C: T.Buffer((3, 1), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        for i in range(3):
            for j, k in T.grid(1, 1):
                with T.sblock("product_update"):
                    vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                    T.reads(C[vi, vj], A[vi, vk], B[vj, vk])
                    T.writes(C[vi, vj])
                    C[vi, vj] = C[vi, vj] + T.Cast("int32", A[vi, vk]) * T.Cast("int32", B[vj, vk])
            with T.sblock("product_init_i_init_common"):
                T.reads()
                T.writes()
                with T.sblock("product_init_i_init0_partition"):
                    T.reads()
                    T.writes()
                    for i_init0, j_init in T.grid(2, 1):
                        with T.sblock("product_init_i_init0"):
                            vi, vj = T.axis.remap("SS", [i_init0, j_init])
                            T.reads()
                            T.writes(C[0:2, 0])
                            C[vi, vj] = 0
                with T.sblock("product_init_i_init1_partition"):
                    T.reads()
                    T.writes()
                    for i_init1 in range(2, 3):
                        for j_init in range(1):
                            with T.sblock("product_init_i_init1"):
                                vi, vj = T.axis.remap("SS", [i_init1, j_init])
                                T.reads()
                                T.writes(C[2, 0])
                                C[vi, vj] = 0
