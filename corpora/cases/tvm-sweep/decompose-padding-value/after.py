# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1, 1, 1), "float32"), F: T.Buffer((1, 1, 1, 1), "float32"), Y: T.Buffer((1, 3, 3, 1), "float32")):
        T.func_attr({"global_symbol": "conv2d"})
        # with T.sblock("root"):
        P = T.sblock_alloc_buffer((1, 3, 3, 1))
        for n, y, x, o, r in T.grid(1, 3, 3, 1, 1):
            for s in range(1):
                with T.sblock("pad_pad_const"):
                    vn = T.axis.spatial(1, 0)
                    vy, vx = T.axis.remap("SS", [y, x])
                    vc = T.axis.spatial(1, 0)
                    T.reads()
                    T.writes(P[vn, vy, vx, vc])
                    P[vn, vy, vx, vc] = T.float32(0.0)
            for s in range(1):
                with T.sblock("pad"):
                    vn = T.axis.spatial(1, 0)
                    vy = T.axis.spatial(1, y - 1)
                    vx = T.axis.spatial(1, x - 1)
                    vc = T.axis.spatial(1, 0)
                    T.where(1 <= y and y < 2 and 1 <= x and x < 2)
                    T.reads(X[vn, vy, vx, vc])
                    T.writes(P[vn, vy + 1, vx + 1, vc])
                    P[vn, vy + 1, vx + 1, vc] = X[vn, vy, vx, vc]
