# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="scan", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.split(loop=l2, factors=[None, 5], preserve_unit_iters=True, disable_predication=False)
  b5 = sch.get_sblock(name="scan", func_name="main")
  b6 = sch.reindex_cache_read(block=b5, read_buffer_index=1, storage_scope="global", index_map=lambda i0, i1: (i1, i0 % 3, i0 // 3,))
