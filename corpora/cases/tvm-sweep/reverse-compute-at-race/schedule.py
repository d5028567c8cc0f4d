# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="exp", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  b3 = sch.get_sblock(name="exp", func_name="main")
  l4, l5 = sch.get_loops(block=b3)
  l6 = sch.fuse(l1, l5, preserve_unit_iters=True)
  b7 = sch.get_sblock(name="exp", func_name="main")
  l8, = sch.get_loops(block=b7)
  sch.vectorize(loop=l8)
  b9 = sch.get_sblock(name="sum", func_name="main")
  b10 = sch.get_sblock(name="exp", func_name="main")
  l11, = sch.get_loops(block=b10)
  sch.reverse_compute_at(block=b9, loop=l11, preserve_unit_loops=False, index=-1)
