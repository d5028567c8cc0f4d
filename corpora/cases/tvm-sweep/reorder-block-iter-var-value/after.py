# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((3, 31), "float32"), Y: T.Buffer((3, 31), "float32")):
        T.func_attr({"global_symbol": "softmax"})
        # with T.sblock("root"):
        top = T.sblock_alloc_buffer((3,))
        E = T.sblock_alloc_buffer((3, 31))
        total = T.sblock_alloc_buffer((3,))
        for i in range(3):
            with T.sblock("max_k_common"):
                T.reads()
                T.writes()
                with T.sblock("max_k0_partition"):
                    T.reads()
                    T.writes()
                    for k0 in range(20):
                        with T.sblock("max_k0"):
                            vi, vk = T.axis.remap("SR", [i, k0])
                            T.reads(X[0:3, 0:20])
                            T.writes(top[0:3])
                            with T.init():
                                top[vi] = T.float32(-340282346638528859811704183484516925440.0)
                            top[vi] = T.max(top[vi], X[vi, vk])
                with T.sblock("max_k1_partition"):
                    T.reads()
                    T.writes()
                    for k1 in range(20, 31):
                        with T.sblock("max_k1"):
                            vi, vk = T.axis.remap("SR", [i, k1])
                            T.reads(X[0:3, 20:31])
                            T.writes(top[0:3])
                            with T.init():
                                top[vi] = T.float32(-340282346638528859811704183484516925440.0)
                            top[vi] = T.max(top[vi], X[vi, vk])
        for i, j in T.grid(3, 31):
            with T.sblock("exp"):
                vj, vi = T.axis.remap("SS", [j, i])
                T.reads(X[vi, vj], top[vi])
                T.writes(E[vi, vj])
                E[vi, vj] = T.exp(X[vi, vj] - top[vi])
        for i, k in T.grid(3, 31):
            with T.sblock("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(E[vi, vk])
                T.writes(total[vi])
                with T.init():
                    total[vi] = T.float32(0.0)
                total[vi] = total[vi] + E[vi, vk]
        for i, j in T.grid(3, 31):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(E[vi, vj], total[vi])
                T.writes(Y[vi, vj])
                Y[vi, vj] = E[vi, vj] / total[vi]
