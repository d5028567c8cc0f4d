# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="root", func_name="main")
  b1, b2 = sch.get_child_blocks(b0)
  b3 = sch.get_sblock(name="mask", func_name="main")
  l4, l5, l6 = sch.get_loops(block=b3)
  sch.compute_at(block=b1, loop=l5, preserve_unit_loops=False, index=-1)
  b7 = sch.get_sblock(name="root", func_name="main")
  b8, b9 = sch.get_child_blocks(b7)
  sch.transform_layout(block=b8, buffer=("write", 0), index_map=lambda i0, i1, i2: (i1 % T.int64(3), i1 // T.int64(3), i0, i2,), pad_value=lambda indices_0, indices_1, indices_2, indices_3: (T.float32(0.0),), assume_injective_transform=False)
