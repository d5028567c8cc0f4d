# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((4, 3), "float32"), Y: T.Buffer((2, 1), "float32")):
        T.func_attr({"global_symbol": "blur"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((4, 1))
        B_local = T.sblock_alloc_buffer((3, 2, 1), scope="local")
        for axis0, axis1, i1 in T.grid(3, 2, 1):
            with T.sblock("across"):
                v_axis0, v_axis1, v_i1 = T.axis.remap("SSS", [axis0, axis1, i1])
                T.reads(X[v_axis1 * 3 + v_axis0, v_i1:v_i1 + 3])
                T.writes(B_local[v_axis0, v_axis1, v_i1])
                B_local[v_axis0, v_axis1, v_i1] = T.if_then_else(v_axis1 == 1 and 1 <= v_axis0, T.float32(0.0), X[v_axis1 * 3 + v_axis0, v_i1] + X[v_axis1 * 3 + v_axis0, v_i1 + 1] + X[v_axis1 * 3 + v_axis0, v_i1 + 2])
        for i, j in T.grid(2, 1):
            with T.sblock("down"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(B[vi:vi + 3, vj])
                T.writes(Y[vi, vj])
                Y[vi, vj] = B[vi, vj] + B[vi + 1, vj] + B[vi + 2, vj]
