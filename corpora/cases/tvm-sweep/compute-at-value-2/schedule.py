# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="pool", func_name="main")
  l1, l2, l3, l4, l5 = sch.get_loops(block=b0)
  l6, l7 = sch.split(loop=l4, factors=[None, 4], preserve_unit_iters=True, disable_predication=False)
  b8 = sch.get_sblock(name="pool", func_name="main")
  l9, l10, l11, l12, l13, l14 = sch.get_loops(block=b8)
  b15 = sch.rfactor(loop=l12, factor_axis=0)
  b16 = sch.get_sblock(name="pool_rf", func_name="main")
  b17 = sch.get_sblock(name="pool", func_name="main")
  l18, l19, l20, l21 = sch.get_loops(block=b17)
  sch.compute_at(block=b16, loop=l20, preserve_unit_loops=False, index=-1)
