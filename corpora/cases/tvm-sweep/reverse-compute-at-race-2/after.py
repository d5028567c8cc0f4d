# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 3), "float32"), B: T.Buffer((3, 1), "float32"), C: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "matmul"})
        # with T.sblock("root"):
        A_pad = T.sblock_alloc_buffer((2, 4))
        B_pad = T.sblock_alloc_buffer((4, 2))
        C_pad = T.sblock_alloc_buffer((2, 2))
        A_pad_global = T.sblock_alloc_buffer((2, 4))
        for i0 in range(2):
            for i1_0 in T.vectorized(2):
                for i1_1_0, i1_1_1 in T.grid(3, 1):
                    with T.sblock("A_pad"):
                        v0 = T.axis.spatial(2, i0)
                        v1 = T.axis.spatial(4, i1_0 * 2 + (i1_1_0 + i1_1_1))
                        T.where(i1_1_0 + i1_1_1 < 2)
                        T.reads(A[v0, v1])
                        T.writes(A_pad_global[v0, v1])
                        A_pad_global[v0, v1] = T.if_then_else(v0 < 1 and v1 < 3, A[v0, v1], T.float32(0.0))
                for ax0 in range(3):
                    with T.sblock("A_pad_global"):
                        v0 = T.axis.spatial(2, i0)
                        v1 = T.axis.spatial(4, i1_0 * 2 + ax0)
                        T.where(i1_0 * 2 + ax0 < 4)
                        T.reads(A_pad_global[v0, v1])
                        T.writes(A_pad[v0, v1])
                        A_pad[v0, v1] = A_pad_global[v0, v1]
        for i0, i1 in T.grid(4, 2):
            with T.sblock("B_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(B[v0, v1])
                T.writes(B_pad[v0, v1])
                B_pad[v0, v1] = T.if_then_else(v0 < 3 and v1 < 1, B[v0, v1], T.float32(0.0))
        for i, j, k in T.grid(2, 2, 4):
            with T.sblock("product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                T.reads(A_pad[vi, vk], B_pad[vk, vj])
                T.writes(C_pad[vi, vj])
                with T.init():
                    C_pad[vi, vj] = T.float32(0.0)
                C_pad[vi, vj] = C_pad[vi, vj] + A_pad[vi, vk] * B_pad[vk, vj]
        for i0, i1 in T.grid(1, 1):
            with T.sblock("C_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(C_pad[v0, v1])
                T.writes(C[v0, v1])
                C[v0, v1] = C_pad[v0, v1]
