# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="roots", func_name="roots")
  b1 = sch.cache_write(block=b0, write_buffer_index=0, storage_scope="global")
