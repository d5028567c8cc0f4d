# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.tirx.layout import Axis

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1, 1, 1), "float32"), B: T.Buffer((1, 1, 1), "float32"), C: T.Buffer((1, 1, 1), "float32")):
        T.func_attr({"global_symbol": "bmm_relu"})
        # with T.sblock("root"):
        Y = T.sblock_alloc_buffer((1, 1, 1))
        for b, i, j_0 in T.grid(1, 1, 1):
            with T.sblock("product_j_1_common"):
                T.reads()
                T.writes()
                with T.sblock("product_j_10_partition"):
                    T.reads()
                    T.writes()
                    for j_10, j_2, k in T.grid(1, 3, 1):
                        with T.sblock("product_j_10"):
                            vb, vi = T.axis.remap("SS", [b, i])
                            vj = T.axis.spatial(1, j_0 * 6 + j_10 * 3 + j_2)
                            vk = T.axis.reduce(1, k)
                            T.where((j_0 * 2 + j_10) * 3 + j_2 < 1)
                            T.reads(A[vb, vi, vk], B[vb, vk, vj])
                            T.writes(Y[vb, vi, vj])
                            with T.init():
                                Y[vb, vi, vj] = T.float32(0.0)
                            Y[vb, vi, vj] = Y[vb, vi, vj] + A[vb, vi, vk] * B[vb, vk, vj]
                with T.sblock("product_j_11_partition"):
                    T.reads()
                    T.writes()
                    A_pad = T.sblock_alloc_buffer((1, 2, 2))
                    B_pad = T.sblock_alloc_buffer((1, 2, 2))
                    Y_pad = T.sblock_alloc_buffer((1, 2, 2))
                    for i0, i1, i2 in T.grid(1, 2, 2):
                        with T.sblock("A_pad"):
                            v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                            T.reads(A[v0, v1, v2])
                            T.writes(A_pad[v0, v1, v2])
                            A_pad[v0, v1, v2] = T.if_then_else(v1 < 1 and v2 < 1, A[v0, v1, v2], T.float32(0.0))
                    for i0, i1, i2 in T.grid(1, 2, 2):
                        with T.sblock("B_pad"):
                            v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                            T.reads(B[v0, v1, v2])
                            T.writes(B_pad[v0, v1, v2])
                            B_pad[v0, v1, v2] = T.if_then_else(v1 < 1 and v2 < 1, B[v0, v1, v2], T.float32(0.0))
                    for j_11 in range(1, 2):
                        for j_2, k in T.grid(3, 2):
                            with T.sblock("product_j_11"):
                                vb = T.axis.spatial(1, b)
                                vi = T.axis.spatial(2, i)
                                vj = T.axis.spatial(2, j_0 * 6 + j_11 * 3 + j_2)
                                vk = T.axis.reduce(2, k)
                                T.where((j_0 * 2 + j_11) * 3 + j_2 < 1)
                                T.reads(A_pad[vb, vi, vk], B_pad[vb, vk, vj])
                                T.writes(Y_pad[vb, vi, vj])
                                with T.init():
                                    Y_pad[vb, vi, vj] = T.float32(0.0)
                                Y_pad[vb, vi, vj] = Y_pad[vb, vi, vj] + A_pad[vb, vi, vk] * B_pad[vb, vk, vj]
                    for i0, i1, i2 in T.grid(1, 1, 1):
                        with T.sblock("Y_pad"):
                            v0, v1, v2 = T.axis.remap("SSS", [i0, i1, i2])
                            T.reads(Y_pad[v0, v1, v2])
                            T.writes(Y[v0, v1, v2])
                            Y[v0, v1, v2] = Y_pad[v0, v1, v2]
        for b, i, j in T.grid(1, 1, 1):
            with T.sblock("relu"):
                vb, vi, vj = T.axis.remap("SSS", [b, i, j])
                T.reads(Y[vb, vi, vj])
                T.writes(C[vb, vi, vj])
                C[vb, vi, vj] = T.max(Y[vb, vi, vj], T.float32(0.0))
