# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 2), "float32"), F: T.Buffer((1, 1, 2), "float32"), Y: T.Buffer((3, 3, 2), "float32")):
        T.func_attr({"global_symbol": "depthwise_conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((3, 6))
        for y, x in T.grid(3, 3):
            for ax0 in range(2):
                with T.sblock("pad"):
                    vy = T.axis.spatial(3, y + ax0)
                    vx = T.axis.spatial(3, x)
                    vc = T.axis.spatial(2, 0)
                    T.where(y + ax0 < 3)
                    T.reads(X[vy - 1, vx - 1, vc])
                    T.writes(P[vx, vy * 2 + vc])
                    P[vx, vy * 2 + vc] = T.if_then_else(1 <= vy and vy < 2 and 1 <= vx and vx < 2, X[vy - 1, vx - 1, vc], T.float32(0.0))
            for c_0, c_1, r, s in T.grid(1, 3, 1, 1):
                with T.sblock("conv"):
                    vy, vx = T.axis.remap("SS", [y, x])
                    vc = T.axis.spatial(2, c_0 * 3 + c_1)
                    vr, vs = T.axis.remap("RR", [r, s])
                    T.where(c_0 * 3 + c_1 < 2)
                    T.reads(P[vx, vy * 2 + vc], F[vr, vs, vc])
                    T.writes(Y[vy, vx, vc])
                    with T.init():
                        Y[vy, vx, vc] = T.float32(0.0)
                    Y[vy, vx, vc] = Y[vy, vx, vc] + P[vx, vy * 2 + vc] * F[vr, vs, vc]
