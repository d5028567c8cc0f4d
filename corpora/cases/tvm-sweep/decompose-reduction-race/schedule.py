# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="scale", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  sch.parallel(loop=l2)
  b3 = sch.get_sblock(name="variance", func_name="main")
  b4 = sch.get_sblock(name="scale", func_name="main")
  l5, l6 = sch.get_loops(block=b4)
  sch.compute_at(block=b3, loop=l6, preserve_unit_loops=False, index=-1)
  b7 = sch.get_sblock(name="variance", func_name="main")
  b8 = sch.get_sblock(name="scale", func_name="main")
  l9, l10 = sch.get_loops(block=b8)
  b11 = sch.decompose_reduction(block=b7, loop=l10)
