# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(X: T.Buffer((3, 4), "float32"), Y: T.Buffer((1, 2), "float32")):
        T.func_attr({"global_symbol": "blur"})
        # with T.sblock("root"):
        B = T.sblock_alloc_buffer((3, 2))
        B_global = T.sblock_alloc_buffer((3, 2))
        for ax0, ax1 in T.grid(3, 2):
            with T.sblock("B_global"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(B[v0, v1])
                T.writes(B_global[v0, v1])
                B_global[v0, v1] = B[v0, v1]
        for i, j_0 in T.grid(1, 1):
            with T.sblock("across_ax0_ax1_fused_common"):
                T.reads()
                T.writes()
                with T.sblock("across_ax0_ax1_fused0_partition"):
                    T.reads()
                    T.writes()
                    for ax0_ax1_fused0 in range(5):
                        with T.sblock("across_ax0_ax1_fused0"):
                            vi = T.axis.spatial(3, ax0_ax1_fused0 // 2)
                            vj = T.axis.spatial(2, ax0_ax1_fused0 % 2)
                            T.reads(X[vi, vj:vj + 3])
                            T.writes(B[vi, vj])
                            B[vi, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
                with T.sblock("across_ax0_ax1_fused1_partition"):
                    T.reads()
                    T.writes()
                    for ax0_ax1_fused1 in range(5, 6):
                        with T.sblock("across_ax0_ax1_fused1"):
                            vi = T.axis.spatial(3, ax0_ax1_fused1 // 2)
                            vj = T.axis.spatial(2, ax0_ax1_fused1 % 2)
                            T.reads(X[vi, vj:vj + 3])
                            T.writes(B[vi, vj])
                            B[vi, vj] = X[vi, vj] + X[vi, vj + 1] + X[vi, vj + 2]
            for j_1 in range(3):
                with T.sblock("down"):
                    vi = T.axis.spatial(1, i)
                    vj = T.axis.spatial(2, j_0 * 3 + j_1)
                    T.where(j_0 * 3 + j_1 < 2)
                    T.reads(B_global[vi:vi + 3, vj])
                    T.writes(Y[vi, vj])
                    Y[vi, vj] = B_global[vi, vj] + B_global[vi + 1, vj] + B_global[vi + 2, vj]
