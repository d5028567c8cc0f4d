from tvm.script import tirx as T

C = 64
H = 56
W = 56
R = 3
STRIDE = 2
OH = (H - R) // STRIDE + 1
OW = (W - R) // STRIDE + 1


@T.prim_func(s_tir=True)
def max_pool(X: T.Buffer((C, H, W), "float32"), Y: T.Buffer((C, OH, OW), "float32")):
    for c, y, x, r, s in T.grid(C, OH, OW, R, R):
        with T.sblock("pool"):
            vc, vy, vx, vr, vs = T.axis.remap("SSSRR", [c, y, x, r, s])
            with T.init():
                Y[vc, vy, vx] = T.float32(-3.4028234663852886e38)
            Y[vc, vy, vx] = T.max(Y[vc, vy, vx], X[vc, vy * STRIDE + vr, vx * STRIDE + vs])
