# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 3), "float32"), Y: T.Buffer((1, 1, 3), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        Y_rf = T.sblock_alloc_buffer((1, 1, 1, 3))
        Y_rf_global = T.sblock_alloc_buffer((1, 3, 1))
        for c, y, x, r, s_0, s_1 in T.grid(1, 1, 3, 1, 1, 5):
            with T.sblock("pool_rf"):
                vs_0, vc, vy, vx, vr, vs_1 = T.axis.remap("SSSSRR", [s_0, c, y, x, r, s_1])
                T.where(s_0 * 5 + s_1 < 1)
                T.reads(X[vc, vy + vr, vx + (vs_0 * 5 + vs_1)])
                T.writes(Y_rf_global[vy, vc * 3 + vx, vs_0])
                with T.init():
                    Y_rf_global[vy, vc * 3 + vx, vs_0] = T.float32(-340282346638528859811704183484516925440.0)
                Y_rf_global[vy, vc * 3 + vx, vs_0] = T.max(Y_rf_global[vy, vc * 3 + vx, vs_0], X[vc, vy + vr, vx + (vs_0 * 5 + vs_1)])
        for c, y in T.grid(1, 1):
            with T.sblock("pool_x_common"):
                T.reads()
                T.writes()
                with T.sblock("pool_x0_partition"):
                    T.reads()
                    T.writes()
                    for x0, s_0 in T.grid(2, 1):
                        with T.sblock("pool_x0"):
                            vs_0, vc, vy, vx = T.axis.remap("RSSS", [s_0, c, y, x0])
                            T.reads(Y_rf[0, 0, 0, 0:2])
                            T.writes(Y[0, 0, 0:2])
                            with T.init():
                                Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                            Y[vc, vy, vx] = T.max(Y[vc, vy, vx], Y_rf[vs_0, vc, vy, vx])
                with T.sblock("pool_x1_partition"):
                    T.reads()
                    T.writes()
                    for x1 in range(2, 3):
                        for s_0 in range(1):
                            with T.sblock("pool_x1"):
                                vs_0, vc, vy, vx = T.axis.remap("RSSS", [s_0, c, y, x1])
                                T.reads(Y_rf[0, 0, 0, 2])
                                T.writes(Y[0, 0, 2])
                                with T.init():
                                    Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                                Y[vc, vy, vx] = T.max(Y[vc, vy, vx], Y_rf[vs_0, vc, vy, vx])
        for c, y, x, s_0 in T.grid(1, 1, 3, 1):
            with T.sblock("Y.rf_global"):
                vs_0, vc, vy, vx = T.axis.remap("SSSS", [s_0, c, y, x])
                T.reads(Y_rf_global[vy, vc * 3 + vx, vs_0])
                T.writes(Y_rf[vs_0, vc, vy, vx])
                Y_rf[vs_0, vc, vy, vx] = Y_rf_global[vy, vc * 3 + vx, vs_0]
