# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(Q: T.Buffer((T.int64(1), T.int64(7), T.int64(1)), "float32"), K: T.Buffer((T.int64(1), T.int64(7), T.int64(1)), "float32"), S: T.Buffer((T.int64(1), T.int64(7), T.int64(7)), "float32")):
        T.func_attr({"global_symbol": "attention_scores"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((T.int64(1), T.int64(7), T.int64(7)))
        K_pad = T.sblock_alloc_buffer((T.int64(1), T.int64(8), T.int64(1)))
        P_pad = T.sblock_alloc_buffer((T.int64(1), T.int64(7), T.int64(8)))
        for i0, i1, i2 in T.grid(T.int64(1), T.int64(8), T.int64(1)):
            with T.sblock("K_pad"):
                v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                T.reads(K[v0, v1, v2])
                T.writes(K_pad[v0, v1, v2])
                K_pad[v0, v1, v2] = T.if_then_else(v1 < T.int64(7), K[v0, v1, v2], T.float32(0.0))
        for j_1 in T.vectorized(T.int64(2)):
            for i, j_0_0 in T.grid(T.int64(7), T.int64(2)):
                for j_0_1, h, k in T.grid(T.int64(2), T.int64(1), T.int64(1)):
                    with T.sblock("product"):
                        vh, vi = T.axis.remap("SS", [h, i])
                        vj = T.axis.spatial(T.int64(8), j_0_0 * T.int64(4) + j_0_1 * T.int64(2) + j_1)
                        vk = T.axis.reduce(T.int64(1), k)
                        T.where((j_0_0 * T.int64(2) + j_0_1) * T.int64(2) + j_1 < T.int64(7))
                        T.reads(Q[vh, vi, vk], K_pad[vh, vj, vk])
                        T.writes(P_pad[vh, vi, vj])
                        with T.init():
                            P_pad[vh, vi, vj] = T.float32(0.0)
                        P_pad[vh, vi, vj] = P_pad[vh, vi, vj] + Q[vh, vi, vk] * K_pad[vh, vj, vk]
                for ax0 in range(T.int64(3)):
                    with T.sblock("P_pad"):
                        v0 = T.axis.spatial(T.int64(1), T.int64(0))
                        v1 = T.axis.spatial(T.int64(7), i)
                        v2 = T.axis.spatial(T.int64(7), j_0_0 * T.int64(4) + j_1 + ax0)
                        T.where(j_0_0 * T.int64(4) + j_1 + ax0 < T.int64(7))
                        T.reads(P_pad[v0, v1, v2])
                        T.writes(P[v0, v1, v2])
                        P[v0, v1, v2] = P_pad[v0, v1, v2]
        for h, i, j in T.grid(T.int64(1), T.int64(7), T.int64(7)):
            with T.sblock("mask"):
                vh, vi, vj = T.axis.remap("SSS", [h, i, j])
                T.reads(P[vh, vi, vj])
                T.writes(S[vh, vi, vj])
                S[vh, vi, vj] = T.if_then_else(vj <= vi, P[vh, vi, vj] * T.float32(0.125), T.float32(-10000.0))
