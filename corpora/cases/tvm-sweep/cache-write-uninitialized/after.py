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
        index_var_0 = T.sblock_alloc_buffer((1,), "int32", strides=(1,))
        index_var_1 = T.sblock_alloc_buffer((1,), "int32", strides=(1,))
        Y_global = T.sblock_alloc_buffer((1, 1))
        for i, j in T.grid(3, 1):
            with T.sblock("across"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(X[vi, vj:vj + 3])
                T.writes(B[vi, vj])
                B[vi, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
        for ax0 in range(1):
            with T.sblock("index_0"):
                v0 = T.axis.spatial(1, ax0)
                T.reads()
                T.writes(index_var_0[v0])
                index_var_0[v0] = v0 + 1
        for ax0 in range(1):
            with T.sblock("index_1"):
                v0 = T.axis.spatial(1, ax0)
                T.reads()
                T.writes(index_var_1[v0])
                index_var_1[v0] = v0 + 2
        for ax0, ax1 in T.grid(1, 1):
            with T.sblock("Y_global"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(Y_global[v0, v1])
                T.writes(Y[v0, v1])
                Y[v0, v1] = Y_global[v0, v1]
        for i, j in T.grid(1, 1):
            with T.sblock("down"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(B[vi:vi + 3, vj])
                T.writes(Y_global[vi, vj])
                Y_global[vi, vj] = B[vi, vj] + B[index_var_0[vi], vj] + B[index_var_1[vi], vj]
