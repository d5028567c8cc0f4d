from tvm.script import tirx as T

BATCH = 1
H = 56
W = 56
CI = 64
CO = 64
R = 3
STRIDE = 1
PAD = 1
OH = (H + 2 * PAD - R) // STRIDE + 1
OW = (W + 2 * PAD - R) // STRIDE + 1


@T.prim_func(s_tir=True)
def conv2d(
    X: T.Buffer((BATCH, H, W, CI), "float32"),
    F: T.Buffer((R, R, CI, CO), "float32"),
    Y: T.Buffer((BATCH, OH, OW, CO), "float32"),
):
    T.func_attr({"layout_free_buffers": [1]})
    P = T.sblock_alloc_buffer((BATCH, H + 2 * PAD, W + 2 * PAD, CI), "float32")
    for n, y, x, c in T.grid(BATCH, H + 2 * PAD, W + 2 * PAD, CI):
        with T.sblock("pad"):
            vn, vy, vx, vc = T.axis.remap("SSSS", [n, y, x, c])
            P[vn, vy, vx, vc] = T.if_then_else(
                PAD <= vy and vy < H + PAD and PAD <= vx and vx < W + PAD,
                X[vn, vy - PAD, vx - PAD, vc],
                T.float32(0.0),
            )
    for n, y, x, o, r, s, c in T.grid(BATCH, OH, OW, CO, R, R, CI):
        with T.sblock("conv"):
            vn, vy, vx, vo, vr, vs, vc = T.axis.remap("SSSSRRR", [n, y, x, o, r, s, c])
            with T.init():
                Y[vn, vy, vx, vo] = T.float32(0.0)
            Y[vn, vy, vx, vo] = (
                Y[vn, vy, vx, vo] + P[vn, vy * STRIDE + vr, vx * STRIDE + vs, vc] * F[vr, vs, vc, vo]
            )
