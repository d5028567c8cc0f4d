from tvm.script import tirx as T

H = 56
W = 56
C = 64
R = 3
STRIDE = 1
PAD = 1
OH = (H + 2 * PAD - R) // STRIDE + 1
OW = (W + 2 * PAD - R) // STRIDE + 1


@T.prim_func(s_tir=True)
def depthwise_conv2d(
    X: T.Buffer((H, W, C), "float32"), F: T.Buffer((R, R, C), "float32"), Y: T.Buffer((OH, OW, C), "float32")
):
    T.func_attr({"layout_free_buffers": [1]})
    P = T.sblock_alloc_buffer((H + 2 * PAD, W + 2 * PAD, C), "float32")
    for y, x, c in T.grid(H + 2 * PAD, W + 2 * PAD, C):
        with T.sblock("pad"):
            vy, vx, vc = T.axis.remap("SSS", [y, x, c])
            P[vy, vx, vc] = T.if_then_else(
                PAD <= vy and vy < H + PAD and PAD <= vx and vx < W + PAD,
                X[vy - PAD, vx - PAD, vc],
                T.float32(0.0),
            )
    for y, x, c, r, s in T.grid(OH, OW, C, R, R):
        with T.sblock("conv"):
            vy, vx, vc, vr, vs = T.axis.remap("SSSRR", [y, x, c, r, s])
            with T.init():
                Y[vy, vx, vc] = T.float32(0.0)
            Y[vy, vx, vc] = Y[vy, vx, vc] + P[vy * STRIDE + vr, vx * STRIDE + vs, vc] * F[vr, vs, vc]
