# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="down", func_name="main")
  b1, b2 = sch.cache_index(block=b0, storage_scope="global", cse_thresh=1)
  b3 = sch.get_sblock(name="down", func_name="main")
  b4 = sch.cache_write(block=b3, write_buffer_index=0, storage_scope="global")
