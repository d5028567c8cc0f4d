import tvm
from tvm.script import tirx as T
@tvm.script.ir_module
class Inc:
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((24,), "float32"), y: T.Buffer((24,), "float32")):
        for i in range(24):
            with T.sblock("inc"):
                vi = T.axis.spatial(24, i)
                y[vi] = x[vi] + T.float32(1)
sch = tvm.s_tir.Schedule(Inc)
i, = sch.get_loops(sch.get_sblock("inc"))
outer, inner = sch.split(i, [None, 8])
sch.vectorize(inner)
@tvm.script.ir_module
class Rows:
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((6, 10), "float32"), y: T.Buffer((6,), "float32")):
        for i, k in T.grid(6, 10):
            with T.sblock("fold"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    y[vi] = T.float32(0)
                y[vi] = y[vi] + x[vi, vk]
sch = tvm.s_tir.Schedule(Rows)
i, k = sch.get_loops(sch.get_sblock("fold"))
sch.parallel(k)
