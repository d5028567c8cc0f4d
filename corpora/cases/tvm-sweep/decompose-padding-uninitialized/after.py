# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 1), "float32"), G: T.Buffer((1,), "float32"), Y: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "rms_norm"})
        # with T.sblock("root"):
        squares = T.sblock_alloc_buffer((1,))
        factor = T.sblock_alloc_buffer((1,))
        X_pad = T.sblock_alloc_buffer((1, 2))
        X_pad_global = T.sblock_alloc_buffer((1, 2))
        for i0, i1 in T.grid(1, 2):
            with T.sblock("X_pad_pad_const"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads()
                T.writes(X_pad_global[v0, v1])
                X_pad_global[v0, v1] = T.float32(0.0)
        for i0, i1 in T.grid(1, 1):
            with T.sblock("X_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(X[v0, v1])
                T.writes(X_pad_global[v0, v1])
                X_pad_global[v0, v1] = X[v0, v1]
        for i, k in T.grid(1, 2):
            with T.sblock("sum"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.reads(X_pad[vi, vk])
                T.writes(squares[vi])
                with T.init():
                    squares[vi] = T.float32(0.0)
                squares[vi] = squares[vi] + X_pad[vi, vk] * X_pad[vi, vk]
        for i in range(1):
            with T.sblock("factor"):
                vi = T.axis.spatial(1, i)
                T.reads(squares[vi])
                T.writes(factor[vi])
                factor[vi] = T.rsqrt(squares[vi] + T.float32(1.0000000000000001e-05))
        for i, j in T.grid(1, 1):
            with T.sblock("scale"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj], factor[vi], G[vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = X[vi, vj] * factor[vi] * G[vj]
