# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 11), "float32"), B: T.Buffer((1, 11), "float32"), C: T.Buffer((1, 11), "float32")):
        T.func_attr({"global_symbol": "add"})
        # with T.sblock("root"):
        C_local = T.sblock_alloc_buffer((1, 11), scope="local")
        C_local_local = T.sblock_alloc_buffer((1, 11), scope="local")
        for ax0, ax1 in T.grid(1, 11):
            with T.sblock("C_local_local"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(C_local[v0, v1])
                T.writes(C_local_local[v0, v1])
                C_local_local[v0, v1] = C_local[v0, v1]
        for i in range(1):
            with T.sblock("add_j_common"):
                T.reads()
                T.writes()
                with T.sblock("add_j0_partition"):
                    T.reads()
                    T.writes()
                    for j0 in range(10):
                        with T.sblock("add_j0"):
                            vi, vj = T.axis.remap("SS", [i, j0])
                            T.reads(A[0, 0:10], B[0, 0:10])
                            T.writes(C_local[0, 0:10])
                            C_local[vi, vj] = A[vi, vj] + B[vi, vj]
                with T.sblock("add_j1_partition"):
                    T.reads()
                    T.writes()
                    for j1 in range(10, 11):
                        with T.sblock("add_j1"):
                            vi, vj = T.axis.remap("SS", [i, j1])
                            T.reads(A[0, 10], B[0, 10])
                            T.writes(C_local[0, 10])
                            C_local[vi, vj] = A[vi, vj] + B[vi, vj]
        for ax0, ax1 in T.grid(1, 11):
            with T.sblock("C_local"):
                v0, v1 = T.axis.remap("SS", [ax0, ax1])
                T.reads(C_local_local[v0, v1])
                T.writes(C[v0, v1])
                C[v0, v1] = C_local_local[v0, v1]
