# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="pad", func_name="main")
  sch.transform_layout(block=b0, buffer=("write", 0), index_map=lambda i0, i1, i2: (i1, i2, i0,), pad_value=None, assume_injective_transform=False)
  b1 = sch.get_sblock(name="pad", func_name="main")
  b2 = sch.get_sblock(name="conv", func_name="main")
  l3, l4, l5, l6, l7 = sch.get_loops(block=b2)
  sch.compute_at(block=b1, loop=l5, preserve_unit_loops=False, index=-1)
  b8 = sch.get_sblock(name="pad", func_name="main")
  sch.rolling_buffer(block=b8, write_buffer_index=0)
