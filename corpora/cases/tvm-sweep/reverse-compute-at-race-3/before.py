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
        for h, i, j, k in T.grid(T.int64(1), T.int64(7), T.int64(7), T.int64(1)):
            with T.sblock("product"):
                vh, vi, vj, vk = T.axis.remap("SSSR", [h, i, j, k])
                T.reads(Q[vh, vi, vk], K[vh, vj, vk])
                T.writes(P[vh, vi, vj])
                with T.init():
                    P[vh, vi, vj] = T.float32(0.0)
                P[vh, vi, vj] = P[vh, vi, vj] + Q[vh, vi, vk] * K[vh, vj, vk]
        for h, i, j in T.grid(T.int64(1), T.int64(7), T.int64(7)):
            with T.sblock("mask"):
                vh, vi, vj = T.axis.remap("SSS", [h, i, j])
                T.reads(P[vh, vi, vj])
                T.writes(S[vh, vi, vj])
                S[vh, vi, vj] = T.if_then_else(vj <= vi, P[vh, vi, vj] * T.float32(0.125), T.float32(-10000.0))
