# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((3, 8, 3), "float32"), Y: T.Buffer((3, 3, 1), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        Y_rf = T.sblock_alloc_buffer((1, 3, 3))
        Y_rf_global = T.sblock_alloc_buffer((1, 3, 3))
        for y in range(3):
            for c in T.parallel(3):
                for x in range(1):
                    for ax0, ax1 in T.grid(4, 3):
                        with T.sblock("pool_rf"):
                            vr_0 = T.axis.spatial(1, 0)
                            vc, vy = T.axis.remap("SS", [c, y])
                            vx = T.axis.spatial(1, 0)
                            vr_1, vs = T.axis.remap("RR", [ax0, ax1])
                            T.reads(X[vc, vy * 2 + (vr_0 * 4 + vr_1), vx * 2 + vs])
                            T.writes(Y_rf[0, vy, vc])
                            with T.init():
                                Y_rf[0, vy, vc] = T.float32(-340282346638528859811704183484516925440.0)
                            Y_rf[0, vy, vc] = T.max(Y_rf[0, vy, vc], X[vc, vy * 2 + (vr_0 * 4 + vr_1), vx * 2 + vs])
                    for ax0, ax1, ax2 in T.grid(1, 1, 1):
                        with T.sblock("Y.rf_global"):
                            v0 = T.axis.spatial(1, ax0)
                            v1 = T.axis.spatial(3, y + ax1)
                            v2 = T.axis.spatial(3, c + ax2)
                            T.reads(Y_rf[v0, v1, v2])
                            T.writes(Y_rf_global[v0, v1, v2])
                            Y_rf_global[v0, v1, v2] = Y_rf[v0, v1, v2]
                    for r_0 in range(1):
                        with T.sblock("pool"):
                            vr_0, vc, vy, vx = T.axis.remap("RSSS", [r_0, c, y, x])
                            T.reads(Y_rf_global[0, vy, vc])
                            T.writes(Y[vc, vy, vx])
                            with T.init():
                                Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                            Y[vc, vy, vx] = T.max(Y[vc, vy, vx], Y_rf_global[0, vy, vc])
