# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(Q: T.Buffer((T.int64(1), T.int64(1), T.int64(1)), "float32"), K: T.Buffer((T.int64(1), T.int64(1), T.int64(1)), "float32"), S: T.Buffer((T.int64(1), T.int64(1), T.int64(1)), "float32")):
        T.func_attr({"global_symbol": "attention_scores"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((T.int64(1), T.int64(1), T.int64(1)))
        Q_pad = T.sblock_alloc_buffer((T.int64(1), T.int64(2), T.int64(2)))
        K_pad = T.sblock_alloc_buffer((T.int64(1), T.int64(2), T.int64(2)))
        P_pad = T.sblock_alloc_buffer((T.int64(1), T.int64(2), T.int64(2)))
        for i0, i1, i2 in T.grid(T.int64(1), T.int64(2), T.int64(2)):
            with T.sblock("Q_pad"):
                v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                T.reads(Q[v0, v1, v2])
                T.writes(Q_pad[v0, v1, v2])
                Q_pad[v0, v1, v2] = T.if_then_else(v1 < T.int64(1) and v2 < T.int64(1), Q[v0, v1, v2], T.float32(0.0))
        for i0, i1, i2 in T.grid(T.int64(1), T.int64(2), T.int64(2)):
            with T.sblock("K_pad"):
                v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                T.reads(K[v0, v1, v2])
                T.writes(K_pad[v0, v1, v2])
                K_pad[v0, v1, v2] = T.if_then_else(v1 < T.int64(1) and v2 < T.int64(1), K[v0, v1, v2], T.float32(0.0))
        for h_m, i_m in T.grid(T.int64(1), T.int64(2)):
            for j, k in T.grid(T.int64(2), T.int64(2)):
                with T.sblock("product"):
                    vh, vi, vj, vk = T.axis.remap("SSSR", [h_m, i_m, j, k])
                    T.reads(Q_pad[vh, vi, vk], K_pad[vh, vj, vk])
                    T.writes(P_pad[vh, vi, vj])
                    with T.init():
                        P_pad[vh, vi, vj] = T.float32(0.0)
                    P_pad[vh, vi, vj] = P_pad[vh, vi, vj] + Q_pad[vh, vi, vk] * K_pad[vh, vj, vk]
            for j in range(T.int64(1)):
                with T.sblock("mask"):
                    vh = T.axis.spatial(T.int64(1), h_m)
                    vi = T.axis.spatial(T.int64(1), i_m)
                    vj = T.axis.spatial(T.int64(1), j)
                    T.reads(P_pad[vh, vi, vj])
                    T.writes(S[vh, vi, vj])
                    S[vh, vi, vj] = T.if_then_else(vj <= vi, P_pad[vh, vi, vj] * T.float32(0.125), T.float32(-10000.0))
        for i0, i1, i2 in T.grid(T.int64(1), T.int64(1), T.int64(1)):
            with T.sblock("P_pad"):
                v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                T.reads(P_pad[v0, v1, v2])
                T.writes(P[v0, v1, v2])
                P[v0, v1, v2] = P_pad[v0, v1, v2]
