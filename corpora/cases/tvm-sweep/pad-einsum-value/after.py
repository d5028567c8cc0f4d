# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 5, 5), "float32"), Y: T.Buffer((1, 4, 4), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        X_reindex = T.sblock_alloc_buffer((1, 4, 4, 2, 2))
        X_reindex_pad = T.sblock_alloc_buffer((4, 4, 4, 4, 2))
        Y_pad = T.sblock_alloc_buffer((4, 4, 4))
        for ax0, ax1, ax2, ax3, ax4 in T.grid(1, 4, 4, 2, 2):
            with T.sblock("X_reindex_reindex"):
                v0, v1, v2, v3, v4 = T.axis.remap("SSSSS", [ax0, ax1, ax2, ax3, ax4])
                T.reads(X[v0, v1 + v3, v2 + v4])
                T.writes(X_reindex[v0, v1, v2, v3, v4])
                X_reindex[v0, v1, v2, v3, v4] = X[v0, v1 + v3, v2 + v4]
        for i0, i1, i2, i3, i4 in T.grid(4, 4, 4, 4, 2):
            with T.sblock("X_reindex_pad"):
                v0, v1, v2, v3, v4 = T.axis.remap("SSSSS", [i0, i1, i2, i3, i4])
                T.reads(X_reindex[v0, v1, v2, v3, v4])
                T.writes(X_reindex_pad[v0, v1, v2, v3, v4])
                X_reindex_pad[v0, v1, v2, v3, v4] = T.if_then_else(v0 < 1 and v3 < 2, X_reindex[v0, v1, v2, v3, v4], T.float32(0.0))
        for c, y, x, r, s in T.grid(4, 4, 4, 4, 2):
            with T.sblock("pool"):
                vc, vy, vx, vr, vs = T.axis.remap("SSSRR", [c, y, x, r, s])
                T.reads(X_reindex_pad[vc, vy, vx, vr, vs])
                T.writes(Y_pad[vc, vy, vx])
                with T.init():
                    Y_pad[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                Y_pad[vc, vy, vx] = T.max(Y_pad[vc, vy, vx], X_reindex_pad[vc, vy, vx, vr, vs])
        for i0, i1, i2 in T.grid(1, 4, 4):
            with T.sblock("Y_pad"):
                v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                T.reads(Y_pad[v0, v1, v2])
                T.writes(Y[v0, v1, v2])
                Y[v0, v1, v2] = Y_pad[v0, v1, v2]
