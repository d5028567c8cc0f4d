# from tvm import s_tir
def apply_trace(sch: s_tir.Schedule) -> None:
  b0 = sch.get_sblock(name="pool", func_name="main")
  b1 = sch.reindex(block=b0, buffer=("read", 0))
  b2 = sch.get_sblock(name="pool", func_name="main")
  sch.pad_einsum(block=b2, padding=[4, 1, 4, 4, 1])
