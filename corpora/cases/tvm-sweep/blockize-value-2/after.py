# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((3, 3), "float32"), Y: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "blur"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((3, 1))
        Y_local = T.sblock_alloc_buffer((1, 1), scope="local")
        with T.sblock("outer_across_down_"):
            vi_o = T.axis.spatial(1, 0)
            vj_o = T.axis.spatial(1, 0)
            T.reads(B[vi_o:vi_o + (3 + vi_o - 1 + 1 - vi_o), vj_o:vj_o + (vj_o + 1 - vj_o)], X[0:3, vj_o:vj_o + (3 + vj_o - 1 + 1 - vj_o)])
            T.writes(Y_local[vi_o:vi_o + (vi_o + 1 - vi_o), vj_o:vj_o + (vj_o + 1 - vj_o)], B[0:3, vj_o:vj_o + (vj_o + 1 - vj_o)])
            for i, j in T.grid(3, 1):
                with T.sblock("across"):
                    vi_i = T.axis.spatial(3, i)
                    T.reads(X[vi_i, vj_o:vj_o + 3])
                    T.writes(B[vi_i, vj_o])
                    B[vi_i, vj_o] = X[vi_i, vj_o] + X[vi_i, vj_o + 1] + X[vi_i, vj_o + 2]
            for i, j in T.grid(1, 1):
                with T.sblock("down"):
                    T.reads(B[vi_o:vi_o + 3, vj_o])
                    T.writes(Y_local[vi_o, vj_o])
                    Y_local[vi_o, vj_o] = B[vi_o, vj_o] + B[vi_o + 1, vj_o] + B[vi_o + 2, vj_o]
