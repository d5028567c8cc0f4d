# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1), "float32"), F: T.Buffer((1, 1, 1), "float32"), Y: T.Buffer((3, 3, 1), "float32")):
        T.func_attr({"global_symbol": "depthwise_conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((1, 3, 3, 3))
        for axis0, i1, i0, axis3 in T.grid(1, 3, 3, 3):
            with T.sblock("pad_pad_const"):
                v_axis0, v_i1, v_i0, v_axis3 = T.axis.remap("SSSS", [axis0, i1, i0, axis3])
                T.reads()
                T.writes(P[v_axis0, v_i1, v_i0, v_axis3])
                P[v_axis0, v_i1, v_i0, v_axis3] = T.if_then_else(1 <= v_axis3, T.float32(0.0), T.float32(0.0))
        for y, x, c, r, s in T.grid(3, 3, 1, 1, 1):
            with T.sblock("conv"):
                vy, vx, vc, vr, vs = T.axis.remap("SSSRR", [y, x, c, r, s])
                T.reads(P[vc // 3, vx, vy, vc % 3], F[vr, vs, vc])
                T.writes(Y[vy, vx, vc])
                with T.init():
                    Y[vy, vx, vc] = T.float32(0.0)
                Y[vy, vx, vc] = Y[vy, vx, vc] + P[vc // 3, vx, vy, vc % 3] * F[vr, vs, vc]
