# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="add", func_name="main")
  l1, l2 = sch.get_loops(block=b0)
  l3, l4 = sch.split(loop=l1, factors=[None, 1], preserve_unit_iters=True, disable_predication=False)
  b5 = sch.get_sblock(name="add", func_name="main")
  l6, l7, l8 = sch.get_loops(block=b5)
  l9, l10 = sch.split(loop=l7, factors=[None, 5], preserve_unit_iters=True, disable_predication=False)
  b11 = sch.get_sblock(name="add", func_name="main")
  l12, l13, l14, l15 = sch.get_loops(block=b11)
  b16 = sch.get_sblock(name="add", func_name="main")
  b17 = sch.write_at(loop=l14, block=b16, write_buffer_index=0, storage_scope="global")
