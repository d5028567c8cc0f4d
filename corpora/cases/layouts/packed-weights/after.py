# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((6, 8), "float32"), B: T.Buffer((4, 8, 4), "float32"), C: T.Buffer((6, 16), "float32")):
        T.func_attr({"tirx.noalias": True})
        # with T.sblock("root"):
        for j_0, i, k, j_1 in T.grid(4, 6, 8, 4):
            with T.sblock("C"):
                v_i = T.axis.spatial(6, i)
                v_j = T.axis.spatial(16, j_0 * 4 + j_1)
                v_k = T.axis.reduce(8, k)
                T.reads(A[v_i, v_k], B[v_j // 4, v_k, v_j % 4])
                T.writes(C[v_i, v_j])
                with T.init():
                    C[v_i, v_j] = T.float32(0.0)
                C[v_i, v_j] = C[v_i, v_j] + A[v_i, v_k] * B[v_j // 4, v_k, v_j % 4]
