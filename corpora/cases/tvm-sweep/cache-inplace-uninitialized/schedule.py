# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="scan", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.loop_partition(loop=l2, factors=[4, None], preserve_unit_iters=True)
  b5 = sch.get_sblock(name="scan_j1", func_name="main")
  b6, b7 = sch.cache_inplace(block=b5, read_buffer_index=0, storage_scope="global")
