# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1), "float32"), row: T.Buffer((1,), "float32"), column: T.Buffer((1, 1), "float32"), C: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "broadcast_add"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((1, 1))
        for i_0, i_1 in T.grid(3, 1):
            with T.sblock("add_row_o"):
                vi_o = T.axis.spatial(3, i_0)
                vj_o = T.axis.spatial(1, 0)
                T.reads(A[vi_o, vj_o], row[vj_o])
                T.writes(B[vi_o, vj_o])
                for j in range(1):
                    with T.sblock("add_row"):
                        T.reads(A[vi_o, vj_o], row[vj_o])
                        T.writes(B[vi_o, vj_o])
                        B[vi_o, vj_o] = A[vi_o, vj_o] + row[vj_o]
        for i, j in T.grid(1, 1):
            with T.sblock("add_column"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(B[vi, vj], column[vi, 0])
                T.writes(C[vi, vj])
                C[vi, vj] = B[vi, vj] + column[vi, 0]
