# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="add_row", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.split(loop=l1, factors=[3, None], preserve_unit_iters=False, disable_predication=False)
  b5 = sch.get_sblock(name="add_row", func_name="main")
  l6, l7, l8 = sch.get_loops(block=b5)
  b9 = sch.blockize(target=l8, preserve_unit_iters=True)
