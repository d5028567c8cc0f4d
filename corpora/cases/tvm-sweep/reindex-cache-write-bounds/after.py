# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1, 1), "float32"), F: T.Buffer((1, 1, 1, 1), "float32"), Y: T.Buffer((1, 1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((1, 1, 1, 1))
        Y_global = T.sblock_alloc_buffer((1, 1, 1))
        for n, y, x, c in T.grid(1, 1, 1, 1):
            with T.sblock("pad"):
                vn, vy, vx, vc = T.axis.remap("SSSS", [n, y, x, c])
                T.reads(X[vn, vy, vx, vc])
                T.writes(P[vn, vy, vx, vc])
                P[vn, vy, vx, vc] = T.if_then_else(0 <= vy and vy < 1 and 0 <= vx and vx < 1, X[vn, vy, vx, vc], T.float32(0.0))
        for n, y, x, o_0, o_1, r, s, c in T.grid(1, 1, 1, 1, 16, 1, 1, 1):
            with T.sblock("conv"):
                vn, vy, vx = T.axis.remap("SSS", [n, y, x])
                vo = T.axis.spatial(1, o_0 * 16 + o_1)
                vr, vs, vc = T.axis.remap("RRR", [r, s, c])
                T.where(o_0 * 16 + o_1 < 1)
                T.reads(P[vn, vy + vr, vx + vs, vc], F[vr, vs, vc, vo])
                T.writes(Y_global[vn, vy, vx * 5 + vo])
                with T.init():
                    Y_global[vn, vy, vx * 5 + vo] = T.float32(0.0)
                Y_global[vn, vy, vx * 5 + vo] = Y_global[vn, vy, vx * 5 + vo] + P[vn, vy + vr, vx + vs, vc] * F[vr, vs, vc, vo]
        for n, y, x, o_0, o_1 in T.grid(1, 1, 1, 1, 16):
            with T.sblock("Y_global"):
                vn, vy, vx = T.axis.remap("SSS", [n, y, x])
                vo = T.axis.spatial(1, o_0 * 16 + o_1)
                T.reads(Y_global[vn, vy, vx * 5 + vo])
                T.writes(Y[vn, vy, vx, vo])
                Y[vn, vy, vx, vo] = Y_global[vn, vy, vx * 5 + vo]
