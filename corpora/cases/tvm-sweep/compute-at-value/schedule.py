# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  b1 = sch.get_sblock(name="product", func_name="main")
  l2, l3, l4 = sch.get_loops(block=b1)
  b5 = sch.decompose_reduction(block=b0, loop=l2)
  b6 = sch.get_sblock(name="product_init", func_name="main")
  l7, l8 = sch.get_loops(block=b6)
  l9, l10 = sch.loop_partition(loop=l7, factors=[2, None], preserve_unit_iters=True)
  b11 = sch.get_sblock(name="product_init_i_init_common", func_name="main")
  b12 = sch.get_sblock(name="product_update", func_name="main")
  l13, l14, l15 = sch.get_loops(block=b12)
  sch.compute_at(block=b11, loop=l13, preserve_unit_loops=False, index=-1)
