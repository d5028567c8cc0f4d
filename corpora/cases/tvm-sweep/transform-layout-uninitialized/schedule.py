# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3, l4 = sch.get_loops(block=b0)
  b5 = sch.get_sblock(name="product", func_name="main")
  b6 = sch.read_at(loop=l2, block=b5, read_buffer_index=1, storage_scope="local")
  b7 = sch.get_sblock(name="product", func_name="main")
  sch.transform_layout(block=b7, buffer=("write", 0), index_map=lambda i0, i1, i2: (i1, i2, i0 // 2, i0 % 2,), pad_value=lambda indices_0, indices_1, indices_2, indices_3: (T.float32(0.0),), assume_injective_transform=False)
