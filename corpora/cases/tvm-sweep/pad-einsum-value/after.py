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
        X_pad = T.sblock_alloc_buffer((2, 4))
        top_pad = T.sblock_alloc_buffer((2,))
        for i0, i1 in T.grid(2, 4):
            with T.sblock("X_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(X[v0, v1])
                T.writes(X_pad[v0, v1])
                X_pad[v0, v1] = T.if_then_else(v0 < 1 and v1 < 1, X[v0, v1], T.float32(0.0))
        for i, k in T.grid(2, 4):
            with T.sblock("max"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(X_pad[vi, vk])
                T.writes(top_pad[vi])
                with T.init():
                    top_pad[vi] = T.float32(-340282346638528859811704183484516925440.0)
                top_pad[vi] = T.max(top_pad[vi], X_pad[vi, vk])
        for i0 in range(1):
            with T.sblock("top_pad"):
                v0 = T.axis.spatial(1, i0)
                T.reads(top_pad[v0])
                T.writes(top[v0])
                top[v0] = top_pad[v0]
        for i, j in T.grid(1, 1):
            with T.sblock("exp"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], top[vi])
                T.writes(E[vi, vj])
                E[vi, vj] = T.exp(X[vi, vj] - top[vi])
        for i, k in T.grid(1, 1):
            with T.sblock("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(E[vi, vk])
                T.writes(total[vi])
                with T.init():
                    total[vi] = T.float32(0.0)
                total[vi] = total[vi] + E[vi, vk]
        for i, j in T.grid(1, 1):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(E[vi, vj], total[vi])
                T.writes(Y[vi, vj])
                Y[vi, vj] = E[vi, vj] / total[vi]
