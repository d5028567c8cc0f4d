# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 3, 1, 1), "float32"), F: T.Buffer((3, 3, 1, 1), "float32"), Y: T.Buffer((1, 3, 1, 1), "float32")):
        T.func_attr({"global_symbol": "conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((1, 1, 3, 3))
        for n, y in T.grid(1, 3):
            for ax0, ax1 in T.grid(3, 3):
                with T.sblock("pad"):
                    vn = T.axis.spatial(1, 0)
                    vy = T.axis.spatial(5, y + ax0)
                    vx = T.axis.spatial(3, ax1)
                    vc = T.axis.opaque(1, 0)
                    T.where(y < 1)
                    T.reads(X[vn, vy - 1, vx - 1, vc])
                    T.writes(P[vc, vn, vx, vy % 3])
                    P[vc, vn, vx, vy % 3] = T.if_then_else(1 <= vy and vy < 4 and 1 <= vx and vx < 2, X[vn, vy - 1, vx - 1, vc], T.float32(0.0))
            for x, o, r, s, c in T.grid(1, 1, 3, 3, 1):
                with T.sblock("conv"):
                    vn, vy, vx = T.axis.remap("SSS", [n, y, x])
                    vo = T.axis.opaque(1, o)
                    vr, vs, vc = T.axis.remap("RRR", [r, s, c])
                    T.reads(P[vc, vn, vs, (vy + vr) % 3], F[vr, vs, vc, vo])
                    T.writes(Y[vn, vy, vx, vo])
                    with T.init():
                        Y[vn, vy, vx, vo] = T.float32(0.0)
                    Y[vn, vy, vx, vo] = Y[vn, vy, vx, vo] + P[vc, vn, vs, (vy + vr) % 3] * F[vr, vs, vc, vo]
