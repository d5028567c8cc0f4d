# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3 = sch.get_loops(block=b0)
  l4, l5 = sch.loop_partition(loop=l3, factors=[7, None], preserve_unit_iters=True)
