# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="exp", func_name="main")
  sch.reorder_block_iter_var(block=b0, new_order=[1, 0])
  b1 = sch.get_sblock(name="max", func_name="main")
  l2, l3 = sch.get_loops(block=b1)
  l4, l5 = sch.loop_partition(loop=l3, factors=[20, None], preserve_unit_iters=True)
