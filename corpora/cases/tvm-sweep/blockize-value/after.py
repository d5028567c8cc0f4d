# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((16, 1), "float32"), B: T.Buffer((1, 16), "float32")):
        T.func_attr({"global_symbol": "transpose"})
        # with T.sblock("root"):
        for j in range(1):
            with T.sblock("transpose_i_common"):
                T.reads()
                T.writes()
                with T.sblock("transpose_i0_partition"):
                    T.reads()
                    T.writes()
                    for i0 in range(15):
                        with T.sblock("transpose_i0"):
                            vj, vi = T.axis.remap("SS", [j, i0])
                            T.reads(A[0:15, 0])
                            T.writes(B[0, 0:15])
                            B[vj, vi] = A[vi, vj]
                with T.sblock("transpose_i1_partition"):
                    T.reads()
                    T.writes()
                    with T.sblock("transpose_i1_o"):
                        vj_o = T.axis.spatial(1, 0)
                        vi_o = T.axis.spatial(1, 0)
                        T.reads(A[15, 0])
                        T.writes(B[0, 15])
                        for i1 in range(15, 16):
                            with T.sblock("transpose_i1"):
                                T.reads(A[15, 0])
                                T.writes(B[0, 15])
                                B[vj_o, vi_o] = A[vi_o, vj_o]
