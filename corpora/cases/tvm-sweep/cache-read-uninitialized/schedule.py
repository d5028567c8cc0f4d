# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="add", func_name="main")
  b1 = sch.cache_write(block=b0, write_buffer_index=0, storage_scope="local")
  b2 = sch.get_sblock(name="add", func_name="main")
  l3, l4 = sch.get_loops(block=b2)
  l5, l6 = sch.loop_partition(loop=l4, factors=[10, None], preserve_unit_iters=True)
  b7 = sch.get_sblock(name="C_local", func_name="main")
  b8 = sch.cache_read(block=b7, read_buffer_index=0, storage_scope="local")
