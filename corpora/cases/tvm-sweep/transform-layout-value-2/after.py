# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(Q: T.Buffer((T.int64(2), T.int64(4), T.int64(1)), "float32"), K: T.Buffer((T.int64(2), T.int64(4), T.int64(1)), "float32"), S: T.Buffer((T.int64(2), T.int64(4), T.int64(4)), "float32")):
        T.func_attr({"global_symbol": "attention_scores"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((T.int64(3), T.int64(2), T.int64(2), T.int64(4)))
        for axis0, axis1, i0, i2 in T.grid(T.int64(3), T.int64(2), T.int64(2), T.int64(4)):
            with T.sblock("product"):
                v_axis0, v_axis1, v_i0, v_i2 = T.axis.remap("SSSS", [axis0, axis1, i0, i2])
                vk = T.axis.reduce(T.int64(1), T.int64(0))
                T.reads(Q[v_i0, v_axis1 * T.int64(3) + v_axis0, vk], K[v_i0, v_i2, vk])
                T.writes(P[v_axis0, v_axis1, v_i0, v_i2])
                with T.init():
                    P[v_axis0, v_axis1, v_i0, v_i2] = T.if_then_else(v_axis1 == T.int64(1) and T.int64(1) <= v_axis0, T.float32(0.0), T.float32(0.0))
                P[v_axis0, v_axis1, v_i0, v_i2] = T.if_then_else(v_axis1 == T.int64(1) and T.int64(1) <= v_axis0, T.float32(0.0), P[v_axis0, v_axis1, v_i0, v_i2] + Q[v_i0, v_axis1 * T.int64(3) + v_axis0, vk] * K[v_i0, v_i2, vk])
