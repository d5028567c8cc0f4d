# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="across", func_name="main")
  b1 = sch.cache_write(block=b0, write_buffer_index=0, storage_scope="local")
  b2 = sch.get_sblock(name="B_local", func_name="main")
  b3 = sch.get_sblock(name="across", func_name="main")
  l4, l5 = sch.get_loops(block=b3)
  sch.reverse_compute_at(block=b2, loop=l4, preserve_unit_loops=False, index=-1)
  b6 = sch.get_sblock(name="across", func_name="main")
  sch.transform_layout(block=b6, buffer=("write", 0), index_map=lambda i0, i1: (i0 % 3, i0 // 3, i1,), pad_value=lambda indices_0, indices_1, indices_2: (T.float32(0.0),), assume_injective_transform=False)
