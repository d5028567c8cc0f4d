# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3, l4 = sch.get_loops(block=b0)
  l5, l6 = sch.split(loop=l4, factors=[None, 2], preserve_unit_iters=True, disable_predication=False)
  b7 = sch.get_sblock(name="product", func_name="main")
  l8, l9, l10, l11, l12 = sch.get_loops(block=b7)
  b13 = sch.rfactor(loop=l12, factor_axis=0)
