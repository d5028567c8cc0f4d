# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="add_column", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.loop_partition(loop=l2, factors=[None, 2], preserve_unit_iters=True)
  b5 = sch.get_sblock(name="add_row", func_name="main")
  b6 = sch.get_sblock(name="add_column_j_common", func_name="main")
  l7, = sch.get_loops(block=b6)
  sch.compute_at(block=b5, loop=l7, preserve_unit_loops=False, index=-1)
