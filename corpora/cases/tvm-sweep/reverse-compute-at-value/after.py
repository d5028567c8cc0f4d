# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1), "float32"), F: T.Buffer((2, 2, 1), "float32"), Y: T.Buffer((1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "depthwise_conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((3, 3, 1))
        for y, x in T.grid(3, 3):
            for c in range(1):
                with T.sblock("pad"):
                    vy, vx, vc = T.axis.remap("SSS", [y, x, c])
                    T.reads(X[vy - 1, vx - 1, vc])
                    T.writes(P[vy, vx, vc])
                    P[vy, vx, vc] = T.if_then_else(1 <= vy and vy < 2 and 1 <= vx and vx < 2, X[vy - 1, vx - 1, vc], T.float32(0.0))
            with T.sblock("conv"):
                vy = T.axis.spatial(1, y // 2)
                vx = T.axis.spatial(1, x // 2)
                vc = T.axis.spatial(1, 0)
                vr = T.axis.reduce(2, y % 2)
                vs = T.axis.reduce(2, x % 2)
                T.where(y < 2 and x < 2 and y % 2 < 1 and x % 2 < 1)
                T.reads(P[vy * 2 + vr, vx * 2 + vs, vc], F[vr, vs, vc])
                T.writes(Y[vy, vx, vc])
                with T.init():
                    Y[vy, vx, vc] = T.float32(0.0)
                Y[vy, vx, vc] = Y[vy, vx, vc] + P[vy * 2 + vr, vx * 2 + vs, vc] * F[vr, vs, vc]
