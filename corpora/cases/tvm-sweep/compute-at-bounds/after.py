# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 3), "float32"), G: T.Buffer((3,), "float32"), Y: T.Buffer((1, 3), "float32")):
        T.func_attr({"global_symbol": "rms_norm"})
        # with T.sblock("root"):
        squares = T.sblock_alloc_buffer((1,))
        factor = T.sblock_alloc_buffer((1,))
        squares_rf = T.sblock_alloc_buffer((2, 1))
        for i in range(1):
            for ax0, ax1 in T.grid(2, 2):
                with T.sblock("sum_rf"):
                    vk_1 = T.axis.spatial(2, ax0)
                    vi = T.axis.spatial(1, 0)
                    vk_0 = T.axis.reduce(2, ax1)
                    T.reads(X[vi, vk_0 * 2 + vk_1])
                    T.writes(squares_rf[vk_1, vi])
                    with T.init():
                        squares_rf[vk_1, vi] = T.float32(0.0)
                    squares_rf[vk_1, vi] = squares_rf[vk_1, vi] + X[vi, vk_0 * 2 + vk_1] * X[vi, vk_0 * 2 + vk_1]
            for k_1 in range(2):
                with T.sblock("sum"):
                    vk_1, vi = T.axis.remap("RS", [k_1, i])
                    T.reads(squares_rf[vk_1, vi])
                    T.writes(squares[vi])
                    with T.init():
                        squares[vi] = T.float32(0.0)
                    squares[vi] = squares[vi] + squares_rf[vk_1, vi]
        for i in range(1):
            with T.sblock("factor"):
                vi = T.axis.spatial(1, i)
                T.reads(squares[vi])
                T.writes(factor[vi])
                factor[vi] = T.rsqrt(squares[vi] / T.float32(3.0) + T.float32(1.0000000000000001e-05))
        for i, j in T.grid(1, 3):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], factor[vi], G[vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = X[vi, vj] * factor[vi] * G[vj]
