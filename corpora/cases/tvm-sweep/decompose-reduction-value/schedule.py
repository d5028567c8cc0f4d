# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="sum", func_name="main")
  b1 = sch.get_sblock(name="centre", func_name="main")
  l2, l3 = sch.get_loops(block=b1)
  sch.compute_at(block=b0, loop=l3, preserve_unit_loops=False, index=-1)
  b4 = sch.get_sblock(name="sum", func_name="main")
  b5 = sch.get_sblock(name="centre", func_name="main")
  l6, l7 = sch.get_loops(block=b5)
  b8 = sch.decompose_reduction(block=b4, loop=l7)
