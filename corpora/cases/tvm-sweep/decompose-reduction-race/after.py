# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 2), "float32"), G: T.Buffer((2,), "float32"), B: T.Buffer((2,), "float32"), Y: T.Buffer((1, 2), "float32")):
        T.func_attr({"global_symbol": "layer_norm"})
        # with T.sblock("root"):
        total = T.sblock_alloc_buffer((1,))
        D = T.sblock_alloc_buffer((1, 2))
        squares = T.sblock_alloc_buffer((1,))
        for i, k in T.grid(1, 2):
            with T.sblock("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(X[vi, vk])
                T.writes(total[vi])
                with T.init():
                    total[vi] = T.float32(0.0)
                total[vi] = total[vi] + X[vi, vk]
        for i, j in T.grid(1, 2):
            with T.sblock("centre"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], total[vi])
                T.writes(D[vi, vj])
                D[vi, vj] = X[vi, vj] - total[vi] / T.float32(2.0)
        for i in range(1):
            with T.sblock("variance_init"):
                vi = T.axis.spatial(1, 0)
                T.reads()
                T.writes(squares[vi])
                squares[vi] = T.float32(0.0)
            for j in T.parallel(2):
                for ax0 in range(2):
                    with T.sblock("variance_update"):
                        vi = T.axis.spatial(1, 0)
                        vk = T.axis.reduce(2, ax0)
                        T.reads(squares[vi], D[vi, vk])
                        T.writes(squares[vi])
                        squares[vi] = squares[vi] + D[vi, vk] * D[vi, vk]
                with T.sblock("scale"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    T.reads(D[vi, vj], squares[vi], G[vj], B[vj])
                    T.writes(Y[vi, vj])
                    Y[vi, vj] = D[vi, vj] * T.rsqrt(squares[vi] / T.float32(2.0) + T.float32(1.0000000000000001e-05)) * G[vj] + B[vj]
