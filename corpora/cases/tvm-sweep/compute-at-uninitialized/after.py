# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 3), "float32"), row: T.Buffer((3,), "float32"), column: T.Buffer((1, 1), "float32"), C: T.Buffer((1, 3), "float32")):
        T.func_attr({"global_symbol": "broadcast_add"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((1, 3))
        for i in range(1):
            with T.sblock("add_column_j_common"):
                T.reads()
                T.writes()
                with T.sblock("add_column_j0_partition"):
                    T.reads()
                    T.writes()
                    for j0 in range(1):
                        with T.sblock("add_column_j0"):
                            vi, vj = T.axis.remap("SS", [i, j0])
                            T.reads(B[0, 0], column[vi, 0])
                            T.writes(C[0, 0])
                            C[vi, vj] = B[vi, vj] + column[vi, 0]
                with T.sblock("add_column_j1_partition"):
                    T.reads()
                    T.writes()
                    for j1 in range(1, 3):
                        with T.sblock("add_column_j1"):
                            vi, vj = T.axis.remap("SS", [i, j1])
                            T.reads(B[0, 1:3], column[vi, 0])
                            T.writes(C[0, 1:3])
                            C[vi, vj] = B[vi, vj] + column[vi, 0]
            for ax0 in range(3):
                with T.sblock("add_row"):
                    vi = T.axis.spatial(1, 0)
                    vj = T.axis.spatial(3, ax0)
                    T.reads(A[vi, vj], row[vj])
                    T.writes(B[vi, vj])
                    B[vi, vj] = A[vi, vj] + row[vj]
