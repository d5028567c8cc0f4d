# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  b1 = sch.get_sblock(name="product", func_name="main")
  l2, l3, l4 = sch.get_loops(block=b1)
  b5 = sch.decompose_reduction(block=b0, loop=l2)
  b6 = sch.get_sblock(name="product_update", func_name="main")
  l7, l8, l9 = sch.get_loops(block=b6)
  l10, l11 = sch.loop_partition(loop=l9, factors=[None, 2], preserve_unit_iters=True)
  b12 = sch.get_sblock(name="product_init", func_name="main")
  b13 = sch.cache_write(block=b12, write_buffer_index=0, storage_scope="global")
