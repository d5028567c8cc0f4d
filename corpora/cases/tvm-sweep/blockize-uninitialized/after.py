# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1), "float32"), Y: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "softmax"})
        # with T.sblock("root"):
        top = T.sblock_alloc_buffer((1,))
        E = T.sblock_alloc_buffer((1, 1))
        total = T.sblock_alloc_buffer((1,))
        for i, k in T.grid(1, 1):
            with T.sblock("max"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(X[vi, vk])
                T.writes(top[vi])
                with T.init():
                    top[vi] = T.float32(-340282346638528859811704183484516925440.0)
                top[vi] = T.max(top[vi], X[vi, vk])
        with T.sblock("outer_exp_sum_"):
            vi_o = T.axis.spatial(1, 0)
            vj_o = T.axis.spatial(1, 0)
            T.reads(E[vi_o:vi_o + (vi_o + 1 - vi_o), vj_o:vj_o + (vj_o + 1 - vj_o)], top[vi_o:vi_o + (vi_o + 1 - vi_o)], X[vi_o:vi_o + (vi_o + 1 - vi_o), vj_o:vj_o + (vj_o + 1 - vj_o)])
            T.writes(total[vi_o:vi_o + (vi_o + 1 - vi_o)], E[vi_o:vi_o + (vi_o + 1 - vi_o), vj_o:vj_o + (vj_o + 1 - vj_o)])
            for i, j in T.grid(1, 1):
                with T.sblock("exp"):
                    T.reads(X[vi_o, vj_o], top[vi_o])
                    T.writes(E[vi_o, vj_o])
                    E[vi_o, vj_o] = T.exp(X[vi_o, vj_o] - top[vi_o])
            for i, k in T.grid(1, 1):
                with T.sblock("sum"):
                    T.reads(E[vi_o, vj_o])
                    T.writes(total[vi_o])
                    total[vi_o] = total[vi_o] + E[vi_o, vj_o]
        for i, j in T.grid(1, 1):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(E[vi, vj], total[vi])
                T.writes(Y[vi, vj])
                Y[vi, vj] = E[vi, vj] / total[vi]
