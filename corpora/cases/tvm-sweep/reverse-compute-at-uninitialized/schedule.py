# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  sch.pad_einsum(block=b0, padding=[2, 4, 2, 1])
  b1 = sch.get_sblock(name="product", func_name="main")
  sch.pad_einsum(block=b1, padding=[1, 2, 2, 2])
  b2 = sch.get_sblock(name="Q_pad_pad", func_name="main")
  b3 = sch.get_sblock(name="Q_pad", func_name="main")
  l4, l5, l6 = sch.get_loops(block=b3)
  sch.reverse_compute_at(block=b2, loop=l5, preserve_unit_loops=False, index=-1)
