# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1), "float32"), F: T.Buffer((1, 1, 1), "float32"), Y: T.Buffer((3, 3, 1), "float32")):
        T.func_attr({"global_symbol": "depthwise_conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((3, 3, 1))
        for y, x, c in T.grid(3, 3, 1):
            with T.sblock("pad"):
                vy, vx, vc = T.axis.remap("SSS", [y, x, c])
                T.reads(X[vy - 1, vx - 1, vc])
                T.writes(P[vy, vx, vc])
                P[vy, vx, vc] = T.if_then_else(1 <= vy and vy < 2 and 1 <= vx and vx < 2, X[vy - 1, vx - 1, vc], T.float32(0.0))
        for y in range(3):
            for x_0_init in range(2):
                with T.sblock("conv_init_x_1_init_common"):
                    T.reads()
                    T.writes()
                    with T.sblock("conv_init_x_1_init0_partition"):
                        T.reads()
                        T.writes()
                        Y_reindex = T.sblock_alloc_buffer((3, 3, 1))
                        for x_1_init0, c_init in T.grid(1, 1):
                            with T.sblock("conv_init_x_1_init0"):
                                vy = T.axis.spatial(3, y)
                                vx = T.axis.spatial(3, x_0_init * 2 + x_1_init0)
                                vc = T.axis.spatial(1, c_init)
                                T.where(x_0_init * 2 + x_1_init0 < 3)
                                T.reads()
                                T.writes(Y_reindex[vy, vx, vc])
                                Y_reindex[vy, vx, vc] = T.float32(0.0)
                        for ax0, ax1, ax2 in T.grid(3, 3, 1):
                            with T.sblock("Y_reindex"):
                                v0, v1, v2 = T.axis.remap("SSS", [ax0, ax1, ax2])
                                T.reads(Y_reindex[v0, v1, v2])
                                T.writes(Y[v0, v1, v2])
                                Y[v0, v1, v2] = Y_reindex[v0, v1, v2]
                    with T.sblock("conv_init_x_1_init1_partition"):
                        T.reads()
                        T.writes()
                        for x_1_init1 in range(1, 2):
                            for c_init in range(1):
                                with T.sblock("conv_init_x_1_init1"):
                                    vy = T.axis.spatial(3, y)
                                    vx = T.axis.spatial(3, x_0_init * 2 + x_1_init1)
                                    vc = T.axis.spatial(1, c_init)
                                    T.where(x_0_init * 2 + x_1_init1 < 3)
                                    T.reads()
                                    T.writes(Y[vy, vx, vc])
                                    Y[vy, vx, vc] = T.float32(0.0)
            for x_0, x_1, c, r, s in T.grid(2, 2, 1, 1, 1):
                with T.sblock("conv_update"):
                    vy = T.axis.spatial(3, y)
                    vx = T.axis.spatial(3, x_0 * 2 + x_1)
                    vc, vr, vs = T.axis.remap("SRR", [c, r, s])
                    T.where(x_0 * 2 + x_1 < 3)
                    T.reads(Y[vy, vx, vc], P[vy + vr, vx + vs, vc], F[vr, vs, vc])
                    T.writes(Y[vy, vx, vc])
                    Y[vy, vx, vc] = Y[vy, vx, vc] + P[vy + vr, vx + vs, vc] * F[vr, vs, vc]
