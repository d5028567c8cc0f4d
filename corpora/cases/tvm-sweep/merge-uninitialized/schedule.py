# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="centre", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  b3 = sch.get_sblock(name="scale", func_name="main")
  l4, l5 = sch.get_loops(block=b3)
  l6 = sch.merge(l1, l4)
