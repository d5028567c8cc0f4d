# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="root", func_name="main")
  b1, b2 = sch.get_child_blocks(b0)
  sch.transform_layout(block=b1, buffer=("write", 0), index_map=lambda i0, i1, i2, i3: (i3, i0, i2, i1,), pad_value=None, assume_injective_transform=False)
  b3 = sch.get_sblock(name="pad", func_name="main")
  b4 = sch.get_sblock(name="conv", func_name="main")
  l5, l6, l7, l8, l9, l10, l11 = sch.get_loops(block=b4)
  sch.compute_at(block=b3, loop=l6, preserve_unit_loops=False, index=-1)
  b12 = sch.get_sblock(name="pad", func_name="main")
  sch.rolling_buffer(block=b12, write_buffer_index=0)
