# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="sum", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.split(loop=l2, factors=[None, 2], preserve_unit_iters=True, disable_predication=False)
  b5 = sch.get_sblock(name="sum", func_name="main")
  l6, l7, l8 = sch.get_loops(block=b5)
  b9 = sch.rfactor(loop=l8, factor_axis=0)
  b10 = sch.get_sblock(name="sum_rf", func_name="main")
  b11 = sch.get_sblock(name="sum", func_name="main")
  l12, l13 = sch.get_loops(block=b11)
  sch.compute_at(block=b10, loop=l12, preserve_unit_loops=False, index=-1)
