# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3, l4 = sch.get_loops(block=b0)
  l5, l6, l7 = sch.split(loop=l3, factors=[None, 2, 3], preserve_unit_iters=True, disable_predication=False)
  b8 = sch.get_sblock(name="product", func_name="main")
  l9, l10, l11, l12, l13, l14 = sch.get_loops(block=b8)
  l15, l16 = sch.loop_partition(loop=l12, factors=[1, None], preserve_unit_iters=True)
  b17 = sch.get_sblock(name="product_j_11", func_name="main")
  sch.pad_einsum(block=b17, padding=[1, 2, 2, 2])
