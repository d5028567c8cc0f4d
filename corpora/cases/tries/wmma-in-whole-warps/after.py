from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def main(C: T.Buffer((32, 16), "float32"), D: T.Buffer((32,), "float32")):
    F = T.sblock_alloc_buffer((16, 16), "float32", scope="wmma.accumulator")
    for y in T.thread_binding(2, thread="threadIdx.y"):
        for x in T.thread_binding(32, thread="threadIdx.x"):
            if y * 32 + x < 32:
                D[y * 32 + x] = T.float32(0)
        with T.sblock("tile"):
            vy = T.axis.spatial(2, y)
            G = T.match_buffer(F[0:16, 0:16], (16, 16), "float32", scope="wmma.accumulator", offset_factor=16)
            V = T.match_buffer(C[vy * 16:vy * 16 + 16, 0:16], (16, 16), "float32", strides=("s0", "s1"), offset_factor=16)
            T.tvm_fill_fragment(G.data, 16, 16, 16, 0, T.float32(1))
            T.tvm_store_matrix_sync(G.data, 16, 16, 16, 0, T.tvm_access_ptr(T.type_annotation("float32"), V.data, V.elem_offset, V.strides[0] * 16, 2), V.strides[0], "row_major")
