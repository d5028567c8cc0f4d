# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1), "float32"), Y: T.Buffer((1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        Y_global = T.sblock_alloc_buffer((1, 1, 1))
        for c_0, c_1, y in T.grid(1, 2, 1):
            for x, r, s in T.grid(1, 1, 1):
                with T.sblock("pool"):
                    vc = T.axis.spatial(1, c_0 * 2 + c_1)
                    vy, vx, vr, vs = T.axis.remap("SSRR", [y, x, r, s])
                    T.where(c_0 * 2 + c_1 < 1)
                    T.reads(X[vc, vy + vr, vx + vs])
                    T.writes(Y_global[vc, vy, vx])
                    with T.init():
                        Y_global[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                    Y_global[vc, vy, vx] = T.max(Y_global[vc, vy, vx], X[vc, vy + vr, vx + vs])
            with T.sblock("Y_global"):
                v0, v1, v2 = T.axis.remap("SSS", [c_0, c_1, y])
                T.reads(Y_global[v0 * 2 + v1, v2, 0])
                T.writes(Y[v0 * 2 + v1, v2, 0])
                T.sblock_attr({"auto_copy": True})
                for ax0, ax1, ax2 in T.grid(1, 1, 1):
                    Y[v0 * 2 + v1 + ax0, v2 + ax1, ax2] = Y_global[v0 * 2 + v1 + ax0, v2 + ax1, ax2]
