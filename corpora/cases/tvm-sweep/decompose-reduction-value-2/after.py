# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 2, 4), "float32"), Y: T.Buffer((1, 1, 2), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        for c, y, x_0, r, s in T.grid(1, 1, 1, 2, 2):
            with T.sblock("pool_x_1_common"):
                T.reads()
                T.writes()
                with T.sblock("pool_x_10_partition"):
                    T.reads()
                    T.writes()
                    for x_10 in range(1):
                        with T.sblock("pool_x_10"):
                            vc, vy = T.axis.remap("SS", [c, y])
                            vx = T.axis.spatial(2, x_0 * 2 + x_10)
                            vr, vs = T.axis.remap("RR", [r, s])
                            T.reads(X[vc, vy * 2 + vr, vx * 2 + vs])
                            T.writes(Y[vc, vy, vx])
                            with T.init():
                                Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                            Y[vc, vy, vx] = T.max(Y[vc, vy, vx], X[vc, vy * 2 + vr, vx * 2 + vs])
                with T.sblock("pool_x_11_partition"):
                    T.reads()
                    T.writes()
                    for x_11_init in range(1, 2):
                        with T.sblock("pool_x_11_init"):
                            vc, vy = T.axis.remap("SS", [c, y])
                            vx = T.axis.spatial(2, x_0 * 2 + x_11_init)
                            T.reads()
                            T.writes(Y[vc, vy, vx])
                            Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                    for x_11 in range(1, 2):
                        with T.sblock("pool_x_11_update"):
                            vc, vy = T.axis.remap("SS", [c, y])
                            vx = T.axis.spatial(2, x_0 * 2 + x_11)
                            vr, vs = T.axis.remap("RR", [r, s])
                            T.reads(Y[vc, vy, vx], X[vc, vy * 2 + vr, vx * 2 + vs])
                            T.writes(Y[vc, vy, vx])
                            Y[vc, vy, vx] = T.max(Y[vc, vy, vx], X[vc, vy * 2 + vr, vx * 2 + vs])
