# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4, 6), "float32")):
        T.func_attr({"global_symbol": "stencil"})
        # with T.sblock("root"):
        for i_0, i_2, i_1 in T.grid(1, 2, 2):
            with T.sblock("relax_j_common"):
                T.where((i_0 * 2 + i_1) * 2 + i_2 < 3)
                T.reads()
                T.writes()
                with T.sblock("relax_j0_partition"):
                    T.reads()
                    T.writes()
                    for j0 in range(3):
                        with T.sblock("relax_j0"):
                            vi = T.axis.opaque(3, i_0 * 4 + i_1 * 2 + i_2)
                            vj = T.axis.opaque(3, j0)
                            T.reads(A[vi:vi + 2, vj:vj + 3])
                            T.writes(A[vi + 1, vj + 1])
                            A[vi + 1, vj + 1] = (A[vi, vj + 2] + A[vi + 1, vj] + A[vi + 1, vj + 2]) * T.float32(0.25)
                with T.sblock("relax_j1_partition"):
                    T.reads()
                    T.writes()
                    for j1 in range(3, 4):
                        with T.sblock("relax_j1"):
                            vi = T.axis.opaque(3, i_0 * 4 + i_1 * 2 + i_2)
                            vj = T.axis.opaque((3, 4), j1 - 3 + 3)
                            T.reads(A[vi:vi + 2, vj:vj + 3])
                            T.writes(A[vi + 1, vj + 1])
                            A[vi + 1, vj + 1] = (A[vi, vj + 2] + A[vi + 1, vj] + A[vi + 1, vj + 2]) * T.float32(0.25)
