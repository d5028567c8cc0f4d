# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((6, 16), "float32"), Y: T.Buffer((6, 16), "float32")):
        T.func_attr({"global_symbol": "softmax"})
        # with T.sblock("root"):
        top = T.sblock_alloc_buffer((6,))
        E = T.sblock_alloc_buffer((6, 16))
        total = T.sblock_alloc_buffer((6,))
        for i, k in T.grid(6, 16):
            with T.sblock("max"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(X[vi, vk])
                T.writes(top[vi])
                with T.init():
                    top[vi] = T.float32(-340282346638528859811704183484516925440.0)
                top[vi] = T.max(top[vi], X[vi, vk])
        for i, j in T.grid(6, 16):
            with T.sblock("exp"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], top[vi])
                T.writes(E[vi, vj])
                E[vi, vj] = T.exp(X[vi, vj] - top[vi])
        for i, k in T.grid(6, 16):
            with T.sblock("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(E[vi, vk])
                T.writes(total[vi])
                with T.init():
                    total[vi] = T.float32(0.0)
                total[vi] = total[vi] + E[vi, vk]
        for i, j in T.grid(6, 16):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(E[vi, vj], total[vi])
                T.writes(Y[vi, vj])
                Y[vi, vj] = E[vi, vj] / total[vi]
