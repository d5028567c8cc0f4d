# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2, 3), "float32")):
        T.func_attr({"global_symbol": "stencil"})
        # with T.sblock("root"):
        index_var_0 = T.sblock_alloc_buffer((1,), "int32", strides=(1,))
        index_var_1 = T.sblock_alloc_buffer((1,), "int32", strides=(1,))
        index_var_1_global = T.sblock_alloc_buffer((3, 1), "int32", strides=(1,))
        for ax0 in range(1):
            with T.sblock("index_0"):
                v0 = T.axis.spatial(1, ax0)
                T.reads()
                T.writes(index_var_0[v0])
                index_var_0[v0] = v0 + 2
        for ax0 in range(1):
            with T.sblock("index_1"):
                v0 = T.axis.spatial(1, ax0)
                T.reads()
                T.writes(index_var_1_global[v0 % 3, v0 // 3])
                index_var_1_global[v0 % 3, v0 // 3] = v0 + 1
        for i, j in T.grid(1, 1):
            with T.sblock("relax"):
                vi = T.axis.opaque(1, i)
                vj = T.axis.opaque(1, j)
                T.reads(A[vi:vi + 2, vj:vj + 3])
                T.writes(A[vi + 1, vj + 1])
                A[index_var_1[vi], vj + 1] = (A[vi, index_var_0[vj]] + A[index_var_1[vi], vj] + A[index_var_1[vi], index_var_0[vj]]) * T.float32(0.25)
        for ax0 in range(1):
            with T.sblock("index_var_1_global"):
                v0 = T.axis.spatial(1, ax0)
                T.reads(index_var_1_global[v0 % 3, v0 // 3])
                T.writes(index_var_1[v0])
                index_var_1[v0] = index_var_1_global[v0 % 3, v0 // 3]
