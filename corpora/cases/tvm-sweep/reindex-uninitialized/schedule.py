# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="conv", func_name="main")
  l1, l2, l3, l4, l5 = sch.get_loops(block=b0)
  l6, l7 = sch.split(loop=l2, factors=[None, 2], preserve_unit_iters=True, disable_predication=False)
  b8 = sch.get_sblock(name="conv", func_name="main")
  b9 = sch.get_sblock(name="conv", func_name="main")
  l10, l11, l12, l13, l14, l15 = sch.get_loops(block=b9)
  b16 = sch.decompose_reduction(block=b8, loop=l11)
  b17 = sch.get_sblock(name="conv_init", func_name="main")
  l18, l19, l20, l21 = sch.get_loops(block=b17)
  l22, l23 = sch.loop_partition(loop=l20, factors=[None, 1], preserve_unit_iters=True)
  b24 = sch.get_sblock(name="conv_init_x_1_init0", func_name="main")
  b25 = sch.reindex(block=b24, buffer=("write", 0))
