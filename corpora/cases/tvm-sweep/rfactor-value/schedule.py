# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  v0 = sch.sample_categorical(candidates=[2, 3, 4], probs=[0.25, 0.25, 0.5], decision=0)
  b1 = sch.get_sblock(name="sum", func_name="main")
  l2, l3 = sch.get_loops(block=b1)
  l4, l5 = sch.split(loop=l3, factors=[None, v0], preserve_unit_iters=True, disable_predication=False)
  b6 = sch.get_sblock(name="sum", func_name="main")
  l7, l8, l9 = sch.get_loops(block=b6)
  l10, l11 = sch.loop_partition(loop=l8, factors=[3, None], preserve_unit_iters=True)
  b12 = sch.get_sblock(name="sum_k_01", func_name="main")
  l13, l14 = sch.get_loops(block=b12)
  b15 = sch.rfactor(loop=l14, factor_axis=-1)
