# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1, 1), "float32"), B: T.Buffer((1, 1, 1), "float32"), C: T.Buffer((1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "bmm_relu"})
        # with T.sblock("root"):
        Y = T.sblock_alloc_buffer((1, 1, 1, 2))
        B_local = T.sblock_alloc_buffer((1, 1, 1), scope="local")
        for i1, i2, axis2, axis3, k in T.grid(1, 1, 1, 2, 1):
            with T.sblock("product"):
                v_i1, v_i2, v_axis2, v_axis3, vk = T.axis.remap("SSSSR", [i1, i2, axis2, axis3, k])
                T.reads(A[v_axis2 * 2 + v_axis3, v_i1, vk], B_local[v_axis2 * 2 + v_axis3, vk, v_i2])
                T.writes(Y[v_i1, v_i2, v_axis2, v_axis3])
                with T.init():
                    Y[v_i1, v_i2, v_axis2, v_axis3] = T.if_then_else(v_axis3 == 1, T.float32(0.0), T.float32(0.0))
                Y[v_i1, v_i2, v_axis2, v_axis3] = T.if_then_else(v_axis3 == 1, T.float32(0.0), Y[v_i1, v_i2, 0, v_axis3] + A[v_axis2 * 2 + v_axis3, v_i1, vk] * B_local[v_axis2 * 2 + v_axis3, vk, v_i2])
        for b, i, j in T.grid(1, 1, 1):
            with T.sblock("relu"):
                vb, vi, vj = T.axis.remap("SSS", [b, i, j])
                T.reads(Y[vi, vj, vb // 2, vb % 2])
                T.writes(C[vb, vi, vj])
                C[vb, vi, vj] = T.max(Y[vi, vj, vb // 2, vb % 2], T.float32(0.0))
