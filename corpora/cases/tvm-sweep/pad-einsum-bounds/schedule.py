# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3, l4 = sch.get_loops(block=b0)
  b5 = sch.get_sblock(name="mask", func_name="main")
  l6, l7, l8 = sch.get_loops(block=b5)
  l9 = sch.merge(l2, l7)
  b10 = sch.get_sblock(name="product", func_name="main")
  sch.pad_einsum(block=b10, padding=[1, 2, 2, 2])
