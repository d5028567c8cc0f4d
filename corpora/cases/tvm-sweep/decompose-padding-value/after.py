# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1), "float32"), B: T.Buffer((1, 1), "float32"), C: T.Buffer((1, 1), "float32")):
        T.func_attr({"global_symbol": "matmul"})
        # with T.sblock("root"):
        A_pad = T.sblock_alloc_buffer((2, 2))
        B_pad = T.sblock_alloc_buffer((2, 2))
        C_pad = T.sblock_alloc_buffer((2, 2))
        for i0, i1 in T.grid(2, 2):
            with T.sblock("A_pad"):
                v0, v1 = T.axis.remap("SS", [i0, i1])
                T.reads(A[v0, v1])
                T.writes(A_pad[v0, v1])
                A_pad[v0, v1] = T.if_then_else(v0 < 1 and v1 < 1, A[v0, v1], T.float32(0.0))
        for i in range(2):
            for j, ax0 in T.grid(2, 2):
                with T.sblock("B_pad_pad_const"):
                    v0, v1 = T.axis.remap("SS", [ax0, j])
                    T.reads()
                    T.writes(B_pad[v0, v1])
                    B_pad[v0, v1] = T.float32(0.0)
            for j, ax0 in T.grid(1, 1):
                with T.sblock("B_pad"):
                    v0, v1 = T.axis.remap("SS", [ax0, j])
                    T.reads(B[v0, v1])
                    T.writes(B_pad[v0, v1])
                    B_pad[v0, v1] = B[v0, v1]
