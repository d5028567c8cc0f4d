# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1), "int8"), B: T.Buffer((1, 1), "int8"), C: T.Buffer((1, 1), "int32")):
        T.func_attr({"global_symbol": "int8_matmul"})
        # with T.sblock("root"):
        A_pad = T.sblock_alloc_buffer((1, 4), "int8")
        B_pad = T.sblock_alloc_buffer((2, 4), "int8")
        C_pad = T.sblock_alloc_buffer((1, 2), "int32")
        B_local = T.sblock_alloc_buffer((1, 1), "int8", scope="local")
        for i0, i1 in T.grid(1, 4):
            with T.sblock("A_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(A[v0, v1])
                T.writes(A_pad[v0, v1])
                A_pad[v0, v1] = T.if_then_else(v1 < 1, A[v0, v1], T.int8(0))
        for i0 in range(2):
            for i1 in range(4):
                with T.sblock("B_pad_pad_const"):
                    v0, v1 = T.axis.remap("SS", [i0, i1])
                    T.reads()
                    T.writes(B_pad[v0, v1])
                    B_pad[v0, v1] = T.int8(0)
            for i1 in range(1):
                with T.sblock("B_pad"):
                    v0 = T.axis.spatial(1, i0)
                    v1 = T.axis.spatial(1, i1)
                    T.where(i0 < 1)
                    T.reads(B_local[v0, v1])
                    T.writes(B_pad[v0, v1])
                    B_pad[v0, v1] = B_local[v0, v1]
        for i, j, k in T.grid(1, 2, 4):
            with T.sblock("product"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                T.reads(A_pad[vi, vk], B_pad[vj, vk])
                T.writes(C_pad[vi, vj])
                with T.init():
                    C_pad[vi, vj] = 0
                C_pad[vi, vj] = C_pad[vi, vj] + T.Cast("int32", A_pad[vi, vk]) * T.Cast("int32", B_pad[vj, vk])
        for i0, i1 in T.grid(1, 1):
            with T.sblock("C_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(C_pad[v0, v1])
                T.writes(C[v0, v1])
                C[v0, v1] = C_pad[v0, v1]
