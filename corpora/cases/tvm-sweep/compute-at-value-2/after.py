# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 8, 3), "float32"), Y: T.Buffer((1, 3, 1), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        Y_rf = T.sblock_alloc_buffer((1, 1, 3, 1))
        for c, y, x in T.grid(1, 3, 1):
            for ax0, ax1 in T.grid(4, 3):
                with T.sblock("pool_rf"):
                    vr_0 = T.axis.spatial(1, 0)
                    vc = T.axis.spatial(1, 0)
                    vy = T.axis.spatial(3, y)
                    vx = T.axis.spatial(1, 0)
                    vr_1, vs = T.axis.remap("RR", [ax0, ax1])
                    T.reads(X[vc, vy * 2 + (vr_0 * 4 + vr_1), vx * 2 + vs])
                    T.writes(Y_rf[vr_0, vc, vy, vx])
                    with T.init():
                        Y_rf[vr_0, vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                    Y_rf[vr_0, vc, vy, vx] = T.max(Y_rf[vr_0, vc, vy, vx], X[vc, vy * 2 + (vr_0 * 4 + vr_1), vx * 2 + vs])
            for r_0 in range(1):
                with T.sblock("pool"):
                    vr_0, vc, vy, vx = T.axis.remap("RSSS", [r_0, c, y, x])
                    T.reads(Y_rf[vr_0, vc, vy, vx])
                    T.writes(Y[vc, vy, vx])
                    with T.init():
                        Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                    Y[vc, vy, vx] = T.max(Y[vc, vy, vx], Y_rf[vr_0, vc, vy, vx])
