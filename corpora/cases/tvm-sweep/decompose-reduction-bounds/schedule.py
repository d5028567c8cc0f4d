# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3 = sch.get_loops(block=b0)
  l4, l5, l6 = sch.split(loop=l2, factors=[None, 3, 3], preserve_unit_iters=False, disable_predication=False)
  b7 = sch.get_sblock(name="product", func_name="main")
  b8 = sch.get_sblock(name="root", func_name="main")
  b9, = sch.get_child_blocks(b8)
  l10, l11, l12, l13, l14 = sch.get_loops(block=b9)
  b15 = sch.decompose_reduction(block=b7, loop=l10)
