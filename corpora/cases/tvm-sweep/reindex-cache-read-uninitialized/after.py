# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(Q: T.Buffer((T.int64(1), T.int64(2), T.int64(1)), "float32"), K: T.Buffer((T.int64(1), T.int64(2), T.int64(1)), "float32"), S: T.Buffer((T.int64(1), T.int64(2), T.int64(2)), "float32")):
        T.func_attr({"global_symbol": "attention_scores"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((T.int64(1), T.int64(2), T.int64(2)))
        P_local = T.sblock_alloc_buffer((T.int64(2), T.int64(4)), scope="local")
        for h, i, j in T.grid(T.int64(1), T.int64(2), T.int64(2)):
            with T.sblock("P_local"):
                vh, vi, vj = T.axis.remap("SSS", [h, i, j])
                T.reads(P[vh, vi, vj])
                T.writes(P_local[vj, vi * T.int64(3) + vh])
                P_local[vj, vi * T.int64(3) + vh] = P[vh, vi, vj]
        for h, i in T.grid(T.int64(1), T.int64(2)):
            with T.sblock("product_j_common"):
                T.reads()
                T.writes()
                with T.sblock("product_j0_partition"):
                    T.reads()
                    T.writes()
                    for j0, k in T.grid(T.int64(1), T.int64(1)):
                        with T.sblock("product_j0"):
                            vh, vi, vj, vk = T.axis.remap("SSSR", [h, i, j0, k])
                            T.reads(Q[T.int64(0), T.int64(0):T.int64(2), T.int64(0)], K[T.int64(0), T.int64(0), T.int64(0)])
                            T.writes(P[T.int64(0), T.int64(0):T.int64(2), T.int64(0)])
                            with T.init():
                                P[vh, vi, vj] = T.float32(0.0)
                            P[vh, vi, vj] = P[vh, vi, vj] + Q[vh, vi, vk] * K[vh, vj, vk]
                with T.sblock("product_j1_partition"):
                    T.reads()
                    T.writes()
                    for j1 in range(T.int64(1), T.int64(2)):
                        for k in range(T.int64(1)):
                            with T.sblock("product_j1"):
                                vh, vi, vj, vk = T.axis.remap("SSSR", [h, i, j1, k])
                                T.reads(Q[T.int64(0), T.int64(0):T.int64(2), T.int64(0)], K[T.int64(0), T.int64(1), T.int64(0)])
                                T.writes(P[T.int64(0), T.int64(0):T.int64(2), T.int64(1)])
                                with T.init():
                                    P[vh, vi, vj] = T.float32(0.0)
                                P[vh, vi, vj] = P[vh, vi, vj] + Q[vh, vi, vk] * K[vh, vj, vk]
        for h, i, j in T.grid(T.int64(1), T.int64(2), T.int64(2)):
            with T.sblock("mask"):
                vh, vi, vj = T.axis.remap("SSS", [h, i, j])
                T.reads(P_local[vj, vi * T.int64(3) + vh])
                T.writes(S[vh, vi, vj])
                S[vh, vi, vj] = T.if_then_else(vj <= vi, P_local[vj, vi * T.int64(3) + vh] * T.float32(0.125), T.float32(-10000.0))
