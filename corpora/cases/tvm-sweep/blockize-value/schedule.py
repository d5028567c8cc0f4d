# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="transpose", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.loop_partition(loop=l2, factors=[15, None], preserve_unit_iters=True)
  b5 = sch.get_sblock(name="transpose_i1", func_name="main")
  l6, = sch.get_loops(block=b5)
  b7 = sch.blockize(target=l6, preserve_unit_iters=True)
