# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="conv", func_name="main")
  l1, l2, l3, l4, l5, l6, l7 = sch.get_loops(block=b0)
  l8, l9 = sch.split(loop=l4, factors=[None, 16], preserve_unit_iters=True, disable_predication=False)
  b10 = sch.get_sblock(name="conv", func_name="main")
  b11 = sch.reindex_cache_write(block=b10, write_buffer_index=0, storage_scope="global", index_map=lambda i0, i1, i2, i3, i4, i5, i6: (i0, i1, i2 * 5 + i3,))
