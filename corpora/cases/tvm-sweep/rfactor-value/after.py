# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 8), "float32"), G: T.Buffer((8,), "float32"), B: T.Buffer((8,), "float32"), Y: T.Buffer((1, 8), "float32")):
        T.func_attr({"global_symbol": "layer_norm"})
        # with T.sblock("root"):
        total = T.sblock_alloc_buffer((1,))
        D = T.sblock_alloc_buffer((1, 8))
        squares = T.sblock_alloc_buffer((1,))
        for i in range(1):
            with T.sblock("sum_k_0_common"):
                T.reads()
                T.writes()
                with T.sblock("sum_k_00_partition"):
                    T.reads()
                    T.writes()
                    for k_00, k_1 in T.grid(3, 2):
                        with T.sblock("sum_k_00"):
                            vi = T.axis.spatial(1, i)
                            vk = T.axis.reduce(8, k_00 * 2 + k_1)
                            T.reads(X[vi, vk])
                            T.writes(total[vi])
                            with T.init():
                                total[vi] = T.float32(0.0)
                            total[vi] = total[vi] + X[vi, vk]
                with T.sblock("sum_k_01_partition"):
                    T.reads()
                    T.writes()
                    total_rf = T.sblock_alloc_buffer((1, 2))
                    for k_01 in range(3, 4):
                        for k_1 in range(2):
                            with T.sblock("sum_k_01_rf"):
                                vk_1, vi, vk_01 = T.axis.remap("SSR", [k_1, i, k_01])
                                T.reads(X[vi, vk_01 * 2 + vk_1])
                                T.writes(total_rf[vi, vk_1])
                                with T.init():
                                    total_rf[vi, vk_1] = T.float32(0.0)
                                total_rf[vi, vk_1] = total_rf[vi, vk_1] + X[vi, vk_01 * 2 + vk_1]
                    for k_1 in range(2):
                        with T.sblock("sum_k_01"):
                            vk_1, vi = T.axis.remap("RS", [k_1, i])
                            T.reads(total_rf[vi, vk_1])
                            T.writes(total[vi])
                            with T.init():
                                total[vi] = T.float32(0.0)
                            total[vi] = total[vi] + total_rf[vi, vk_1]
        for i, j in T.grid(1, 8):
            with T.sblock("centre"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], total[vi])
                T.writes(D[vi, vj])
                D[vi, vj] = X[vi, vj] - total[vi] / T.float32(8.0)
        for i, k in T.grid(1, 8):
            with T.sblock("variance"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(D[vi, vk])
                T.writes(squares[vi])
                with T.init():
                    squares[vi] = T.float32(0.0)
                squares[vi] = squares[vi] + D[vi, vk] * D[vi, vk]
        for i, j in T.grid(1, 8):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(D[vi, vj], squares[vi], G[vj], B[vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = D[vi, vj] * T.rsqrt(squares[vi] / T.float32(8.0) + T.float32(1.0000000000000001e-05)) * G[vj] + B[vj]
