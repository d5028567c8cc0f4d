# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((1, 5), "float32"), Y: T.Buffer((1, 5), "float32")):
        T.func_attr({"global_symbol": "prefix_sum"})
        # with T.sblock("root"):
        for i in range(1):
            with T.sblock("scan_j_common"):
                T.reads()
                T.writes()
                with T.sblock("scan_j0_partition"):
                    T.reads()
                    T.writes()
                    for j0 in range(4):
                        with T.sblock("scan_j0"):
                            vi = T.axis.spatial(1, i)
                            vj = T.axis.opaque(4, j0)
                            T.reads(Y[0, 0:4], X[0, 0:4])
                            T.writes(Y[0, 0:4])
                            Y[vi, vj] = T.if_then_else(vj > 0, Y[vi, vj - 1], T.float32(0.0)) + X[vi, vj]
                with T.sblock("scan_j1_partition"):
                    T.reads()
                    T.writes()
                    Y_global = T.sblock_alloc_buffer((1, 5))
                    for j1 in range(4, 5):
                        for ax0, ax1 in T.grid(1, 1):
                            with T.sblock("Y_global"):
                                v0 = T.axis.spatial(1, ax0)
                                v1 = T.axis.spatial(5, 4 + ax1)
                                T.reads(Y[v0, v1])
                                T.writes(Y_global[v0, v1])
                                Y_global[v0, v1] = Y[v0, v1]
                        with T.sblock("scan_j1"):
                            vi = T.axis.spatial(1, i)
                            vj = T.axis.opaque((4, 5), j1)
                            T.reads(Y_global[0, 4], X[0, 4])
                            T.writes(Y_global[0, 4])
                            Y_global[vi, vj] = T.if_then_else(vj > 0, Y_global[vi, vj - 1], T.float32(0.0)) + X[vi, vj]
                        for ax0, ax1 in T.grid(1, 1):
                            with T.sblock("Y_global"):
                                v0 = T.axis.spatial(1, ax0)
                                v1 = T.axis.spatial(5, 4 + ax1)
                                T.reads(Y_global[v0, v1])
                                T.writes(Y[v0, v1])
                                Y[v0, v1] = Y_global[v0, v1]
