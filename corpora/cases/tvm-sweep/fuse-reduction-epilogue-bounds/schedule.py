# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="product", func_name="main")
  l1, l2, l3 = sch.get_loops(block=b0)
  l4, l5 = sch.split(loop=l3, factors=[None, 3], preserve_unit_iters=True, disable_predication=False)
  b6 = sch.get_sblock(name="product", func_name="main")
  l7, l8, l9, l10 = sch.get_loops(block=b6)
  b11 = sch.rfactor(loop=l10, factor_axis=1)
  b12 = sch.get_sblock(name="product_rf", func_name="main")
  b13 = sch.cache_write(block=b12, write_buffer_index=0, storage_scope="global")
  b14 = sch.get_sblock(name="product_rf", func_name="main")
  b15 = sch.get_sblock(name="C.rf_global", func_name="main")
  sch.fuse_reduction_epilogue(reduction_block=b14, epilogue_block=b15)
