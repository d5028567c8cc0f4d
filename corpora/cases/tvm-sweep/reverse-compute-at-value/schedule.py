# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="conv", func_name="main")
  b1 = sch.get_sblock(name="pad", func_name="main")
  l2, l3, l4 = sch.get_loops(block=b1)
  sch.reverse_compute_at(block=b0, loop=l3, preserve_unit_loops=False, index=-1)
