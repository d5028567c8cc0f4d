# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3, l4 = sch.get_loops(block=b0)
  l5, l6 = sch.loop_partition(loop=l3, factors=[None, 1], preserve_unit_iters=True)
  b7 = sch.get_sblock(name="mask", func_name="main")
  b8 = sch.reindex_cache_read(block=b7, read_buffer_index=0, storage_scope="local", index_map=lambda i0, i1, i2: (i2, i1 * T.int64(3) + i0,))
