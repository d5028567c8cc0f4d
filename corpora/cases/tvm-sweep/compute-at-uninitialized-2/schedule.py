# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="pad", func_name="main")
  sch.transform_layout(block=b0, buffer=("write", 0), index_map=lambda i0, i1, i2: (i1, i0 * 2 + i2,), pad_value=None, assume_injective_transform=False)
  b1 = sch.get_sblock(name="conv", func_name="main")
  l2, l3, l4, l5, l6 = sch.get_loops(block=b1)
  l7, l8 = sch.split(loop=l4, factors=[None, 3], preserve_unit_iters=True, disable_predication=False)
  b9 = sch.get_sblock(name="pad", func_name="main")
  b10 = sch.get_sblock(name="conv", func_name="main")
  l11, l12, l13, l14, l15, l16 = sch.get_loops(block=b10)
  sch.compute_at(block=b9, loop=l12, preserve_unit_loops=False, index=-1)
