# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="max", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  sch.parallel(loop=l1)
  b3 = sch.get_sblock(name="max", func_name="main")
  l4, l5 = sch.get_loops(block=b3)
  l6, l7 = sch.loop_partition(loop=l5, factors=[None, 5], preserve_unit_iters=True)
