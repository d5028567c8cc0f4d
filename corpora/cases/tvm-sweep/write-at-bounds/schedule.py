# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="root", func_name="main")
  b1, = sch.get_child_blocks(b0)
  l2, l3, l4, l5, l6 = sch.get_loops(block=b1)
  l7, l8 = sch.split(loop=l2, factors=[None, 2], preserve_unit_iters=True, disable_predication=False)
  b9 = sch.get_sblock(name="root", func_name="main")
  b10, = sch.get_child_blocks(b9)
  l11, l12, l13, l14, l15, l16 = sch.get_loops(block=b10)
  b17 = sch.get_sblock(name="root", func_name="main")
  b18, = sch.get_child_blocks(b17)
  b19 = sch.write_at(loop=l13, block=b18, write_buffer_index=0, storage_scope="global")
