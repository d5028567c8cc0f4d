# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1), "float32"), F: T.Buffer((2, 2, 1), "float32"), Y: T.Buffer((2, 2, 1), "float32")):
        T.func_attr({"global_symbol": "depthwise_conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((3, 1, 2))
        for y, x, c in T.grid(2, 2, 1):
            for ax0, ax1 in T.grid(2, 2):
                with T.sblock("pad"):
                    vy = T.axis.spatial(3, y + ax0)
                    vx = T.axis.spatial(3, x + ax1)
                    vc = T.axis.opaque(1, 0)
                    T.where((x < 1 or 1 <= y + ax0) and y < 1)
                    T.reads(X[vy - 1, vx - 1, vc])
                    T.writes(P[vx, vc, vy % 2])
                    P[vx, vc, vy % 2] = T.if_then_else(1 <= vy and vy < 2 and 1 <= vx and vx < 2, X[vy - 1, vx - 1, vc], T.float32(0.0))
            for r, s in T.grid(2, 2):
                with T.sblock("conv"):
                    vy, vx = T.axis.remap("SS", [y, x])
                    vc = T.axis.opaque(1, c)
                    vr, vs = T.axis.remap("RR", [r, s])
                    T.reads(P[vx + vs, vc, (vy + vr) % 2], F[vr, vs, vc])
                    T.writes(Y[vy, vx, vc])
                    with T.init():
                        Y[vy, vx, vc] = T.float32(0.0)
                    Y[vy, vx, vc] = Y[vy, vx, vc] + P[vx + vs, vc, (vy + vr) % 2] * F[vr, vs, vc]
