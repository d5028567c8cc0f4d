# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1, 1), "float32"), B: T.Buffer((1, 1, 1), "float32"), C: T.Buffer((1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "bmm_relu"})
        # with T.sblock("root"):
        Y = T.sblock_alloc_buffer((1, 1, 1))
        for b, i, j, k in T.grid(1, 1, 1, 1):
            with T.sblock("product"):
                vb, vi, vj, vk = T.axis.remap("SSSR", [b, i, j, k])
                T.reads(A[vb, vi, vk], B[vb, vk, vj])
                T.writes(Y[vb, vi, vj])
                with T.init():
                    Y[vb, vi, vj] = T.float32(0.0)
                Y[vb, vi, vj] = Y[vb, vi, vj] + A[vb, vi, vk] * B[vb, vk, vj]
        for b, i, j in T.grid(1, 1, 1):
            with T.sblock("relu"):
                vb, vi, vj = T.axis.remap("SSS", [b, i, j])
                T.reads(Y[vb, vi, vj])
                T.writes(C[vb, vi, vj])
                C[vb, vi, vj] = T.max(Y[vb, vi, vj], T.float32(0.0))
