# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 8, 3), "float32"), Y: T.Buffer((1, 3, 1), "float32")):
        T.func_attr({"global_symbol": "max_pool"})
        # with T.sblock("root"):
        for c, y, x, r, s in T.grid(1, 3, 1, 3, 3):
            with T.sblock("pool"):
                vc, vy, vx, vr, vs = T.axis.remap("SSSRR", [c, y, x, r, s])
                T.reads(X[vc, vy * 2 + vr, vx * 2 + vs])
                T.writes(Y[vc, vy, vx])
                with T.init():
                    Y[vc, vy, vx] = T.float32(-340282346638528859811704183484516925440.0)
                Y[vc, vy, vx] = T.max(Y[vc, vy, vx], X[vc, vy * 2 + vr, vx * 2 + vs])
