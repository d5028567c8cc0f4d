# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="sum", func_name="main")
  b1 = sch.get_sblock(name="factor", func_name="main")
  sch.fuse_reduction_epilogue(reduction_block=b0, epilogue_block=b1)
