# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="down", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  sch.vectorize(loop=l1)
  b3 = sch.get_sblock(name="across", func_name="main")
  b4 = sch.get_sblock(name="down", func_name="main")
  l5, l6 = sch.get_loops(block=b4)
  sch.compute_at(block=b3, loop=l5, preserve_unit_loops=False, index=-1)
  b7 = sch.get_sblock(name="across", func_name="main")
  sch.rolling_buffer(block=b7, write_buffer_index=0)
