# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="pool", func_name="main")
  l1, l2, l3, l4, l5 = sch.get_loops(block=b0)
  l6, l7 = sch.split(loop=l5, factors=[None, 5], preserve_unit_iters=True, disable_predication=False)
  b8 = sch.get_sblock(name="pool", func_name="main")
  l9, l10, l11, l12, l13, l14 = sch.get_loops(block=b8)
  b15 = sch.rfactor(loop=l13, factor_axis=0)
  b16 = sch.get_sblock(name="pool", func_name="main")
  l17, l18, l19, l20 = sch.get_loops(block=b16)
  l21, l22 = sch.loop_partition(loop=l19, factors=[2, None], preserve_unit_iters=True)
  b23 = sch.get_sblock(name="pool_rf", func_name="main")
  b24 = sch.reindex_cache_write(block=b23, write_buffer_index=0, storage_scope="global", index_map=lambda i0, i1, i2, i3, i4, i5: (i2, i1 * 3 + i3, i0,))
