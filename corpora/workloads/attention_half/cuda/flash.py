# Flash attention. No schedule of plain attention gives it, so this is a whole program.
#
# A block of 4 warps takes some queries, and goes through the keys and values in tiles of 64, which cp.async fetches
# one step ahead. Both products run on tensor cores. Between them, each lane keeps a running maximum of its rows, and
# rescales its sums whenever that rises. Matrices pass between the calls and the lanes through shared memory, as wmma
# demands. But each lane touches just the elements that mma.sync gives it, so the back end keeps them in registers.
# L must be a multiple of 128, and D must be 64 or 128.
from tvm.script import tirx as T

HEADS = 2
L = 128
D = 64
WARPS = 4
BANDS = 128 // D  # of 16 queries, for each warp
QUERIES = WARPS * BANDS * 16
KEYS = 64
SCALE = 1.4426950408889634 * D**-0.5  # log2(e) / sqrt(D)
PIPELINE = {"software_pipeline_stage": [0, 0, 1, 1, 1, 1], "software_pipeline_order": [0, 1, 2, 3, 4, 5]}
A, B, SUMS = "wmma.matrix_a", "wmma.matrix_b", "wmma.accumulator"


def position(x):
    return x.elem_offset // x.strides[0] // 16 * (x.strides[0] // 16) + x.elem_offset % x.strides[0] // 16


def pointer(x, dtype, mask):
    return T.tvm_access_ptr(T.type_annotation(dtype), x.data, x.elem_offset, x.strides[0] * 16, mask)


# Of each 16 rows a lane holds two, and of each 8 columns two neighbours.
def row(band, r, lane):
    return band * 16 + r * 8 + lane // 4


def column(c, e, lane):
    return c * 8 + lane % 4 * 2 + e


@T.inline
def fetch(tile, source, head, start, rows, warp, lane):
    for turn in T.unroll(rows * D // (WARPS * 256)):
        for e in T.vectorized(8):
            n: T.let = ((turn * WARPS + warp) * 32 + lane) * 8 + e
            tile[n // D, n % D] = source[head, start + n // D, n % D]


@T.inline
def clear(sums, i, j):
    with T.sblock("clear"):
        T.reads()
        T.writes(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16])
        c = T.match_buffer(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16], (16, 16), "float32", strides=("c0", "c1"), scope=SUMS, offset_factor=16)
        T.tvm_fill_fragment(c.data, 16, 16, 16, position(c), T.float32(0.0))


@T.inline
def load(factor, i, j, scope, tile, y, x, layout):
    with T.sblock("load"):
        T.reads(tile[y * 16 : y * 16 + 16, x * 16 : x * 16 + 16])
        T.writes(factor[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16])
        f = T.match_buffer(factor[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16], (16, 16), "float16", strides=("f0", "f1"), scope=scope, offset_factor=16)
        m = T.match_buffer(tile[y * 16 : y * 16 + 16, x * 16 : x * 16 + 16], (16, 16), "float16", strides=("m0", "m1"), scope="shared", offset_factor=16)
        T.tvm_load_matrix_sync(f.data, 16, 16, 16, position(f), pointer(m, "float16", 1), m.strides[0], layout)


@T.inline
def multiply(sums, i, j, left, k, right):
    with T.sblock("multiply"):
        T.reads(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16], left[i * 16 : i * 16 + 16, k * 16 : k * 16 + 16], right[0:16, 0:16])
        T.writes(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16])
        c = T.match_buffer(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16], (16, 16), "float32", strides=("c0", "c1"), scope=SUMS, offset_factor=16)
        a = T.match_buffer(left[i * 16 : i * 16 + 16, k * 16 : k * 16 + 16], (16, 16), "float16", strides=("a0", "a1"), scope=A, offset_factor=16)
        b = T.match_buffer(right[0:16, 0:16], (16, 16), "float16", strides=("b0", "b1"), scope=B, offset_factor=16)
        T.tvm_mma_sync(c.data, position(c), a.data, position(a), b.data, position(b), c.data, position(c))


@T.inline
def store(tile, y, sums, i, j):
    with T.sblock("store"):
        T.reads(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16])
        T.writes(tile[y * 16 : y * 16 + 16, 0:16])
        c = T.match_buffer(sums[i * 16 : i * 16 + 16, j * 16 : j * 16 + 16], (16, 16), "float32", strides=("c0", "c1"), scope=SUMS, offset_factor=16)
        m = T.match_buffer(tile[y * 16 : y * 16 + 16, 0:16], (16, 16), "float32", strides=("m0", "m1"), scope="shared", offset_factor=16)
        T.tvm_store_matrix_sync(c.data, 16, 16, 16, position(c), pointer(m, "float32", 2), m.strides[0], "row_major")


@T.inline
def score(S, Q_tile, K_tile, warp, lane):
    with T.sblock("scores"):
        Q_matrix = T.sblock_alloc_buffer((BANDS * 16, 16), "float16", scope=A)
        K_matrix = T.sblock_alloc_buffer((16, 16), "float16", scope=B)
        S_matrix = T.sblock_alloc_buffer((BANDS * 16, KEYS), "float32", scope=SUMS)
        S_tile = T.sblock_alloc_buffer((WARPS * 16, 16), "float32", scope="shared")
        for b, n in T.grid(BANDS, KEYS // 16):
            clear(S_matrix, b, n)
        for k in T.unroll(D // 16):
            for b in range(BANDS):
                load(Q_matrix, b, 0, A, Q_tile, warp * BANDS + b, k, "row_major")
            for n in range(KEYS // 16):
                load(K_matrix, 0, 0, B, K_tile, n, k, "col_major")
                for b in range(BANDS):
                    multiply(S_matrix, b, n, Q_matrix, 0, K_matrix)
        for b, n in T.grid(BANDS, KEYS // 16):
            store(S_tile, warp, S_matrix, b, n)
            for r, c, e in T.grid(2, 2, 2):
                S[b, r, n * 2 + c, e] = S_tile[row(warp, r, lane), column(c, e, lane)]


# Four lanes share a row, and tell each other their maxima.
@T.inline
def raise_top(top, rescale, S, warp, lane):
    with T.sblock("max"):
        peak = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
        peaks = T.sblock_alloc_buffer((QUERIES, 4), "float32", scope="shared")
        old_top = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
        for b, r in T.grid(BANDS, 2):
            peak[b, r] = T.min_value("float32")
            for c, e in T.grid(KEYS // 8, 2):
                peak[b, r] = T.max(peak[b, r], S[b, r, c, e])
            peaks[row(warp * BANDS + b, r, lane), lane % 4] = peak[b, r]
        for b, r in T.grid(BANDS, 2):
            old_top[b, r] = top[b, r]
            for other in T.unroll(4):
                top[b, r] = T.max(top[b, r], peaks[row(warp * BANDS + b, r, lane), other])
            rescale[b, r] = T.exp2((old_top[b, r] - top[b, r]) * T.float32(SCALE))


@T.inline
def weigh(P_matrix, total, S, top, rescale, warp, lane):
    with T.sblock("exp"):
        P_tile = T.sblock_alloc_buffer((WARPS * 16, 16), "float16", scope="shared")
        for b, r in T.grid(BANDS, 2):
            total[b, r] = total[b, r] * rescale[b, r]
        for b, n in T.grid(BANDS, KEYS // 16):
            for r, c, e in T.grid(2, 2, 2):
                p: T.let = T.exp2(S[b, r, n * 2 + c, e] * T.float32(SCALE) - top[b, r] * T.float32(SCALE))
                total[b, r] = total[b, r] + p
                P_tile[row(warp, r, lane), column(c, e, lane)] = T.Cast("float16", p)
            load(P_matrix, b, n, A, P_tile, warp, 0, "row_major")


@T.inline
def add_values(Y, rescale, P_matrix, V_tile, warp, lane):
    for n in range(D // 16):
        with T.sblock("values"):
            V_matrix = T.sblock_alloc_buffer((16, 16), "float16", scope=B)
            Y_matrix = T.sblock_alloc_buffer((BANDS * 16, 16), "float32", scope=SUMS)
            Y_tile = T.sblock_alloc_buffer((WARPS * 16, 16), "float32", scope="shared")
            for b in range(BANDS):
                clear(Y_matrix, b, 0)
            for k in range(KEYS // 16):
                load(V_matrix, 0, 0, B, V_tile, k, n, "row_major")
                for b in range(BANDS):
                    multiply(Y_matrix, b, 0, P_matrix, k, V_matrix)
            for b in range(BANDS):
                store(Y_tile, warp, Y_matrix, b, 0)
                for r, c, e in T.grid(2, 2, 2):
                    Y[b, r, n * 2 + c, e] = Y[b, r, n * 2 + c, e] * rescale[b, r] + Y_tile[row(warp, r, lane), column(c, e, lane)]


@T.inline
def divide(O, head, start, Y, total, warp, lane):
    with T.sblock("divide"):
        totals = T.sblock_alloc_buffer((QUERIES, 4), "float32", scope="shared")
        whole = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
        for b, r in T.grid(BANDS, 2):
            totals[row(warp * BANDS + b, r, lane), lane % 4] = total[b, r]
        for b, r in T.grid(BANDS, 2):
            whole[b, r] = T.float32(0.0)
            for other in T.unroll(4):
                whole[b, r] = whole[b, r] + totals[row(warp * BANDS + b, r, lane), other]
            inverse: T.let = T.float32(1.0) / whole[b, r]
            for c in range(D // 8):
                for e in T.vectorized(2):
                    O[head, start + row(warp * BANDS + b, r, lane), column(c, e, lane)] = T.Cast("float16", Y[b, r, c, e] * inverse)


@T.prim_func(s_tir=True)
def attention_half(
    Q: T.Buffer((HEADS, L, D), "float16"),
    K: T.Buffer((HEADS, L, D), "float16"),
    V: T.Buffer((HEADS, L, D), "float16"),
    O: T.Buffer((HEADS, L, D), "float16"),
):
    for head in T.thread_binding(HEADS, thread="blockIdx.y"):
        for block in T.thread_binding(L // QUERIES, thread="blockIdx.x"):
            for warp in T.thread_binding(WARPS, thread="threadIdx.y"):
                for lane in T.thread_binding(32, thread="threadIdx.x"):
                    with T.sblock("queries"):
                        Q_tile = T.sblock_alloc_buffer((QUERIES, D), "float16", scope="shared")
                        top = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
                        total = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
                        Y = T.sblock_alloc_buffer((BANDS, 2, D // 8, 2), "float32", scope="local")
                        fetch(Q_tile, Q, head, block * QUERIES, QUERIES, warp, lane)
                        for b, r in T.grid(BANDS, 2):
                            top[b, r] = T.min_value("float32")
                            total[b, r] = T.float32(0.0)
                            for c, e in T.grid(D // 8, 2):
                                Y[b, r, c, e] = T.float32(0.0)
                        for step in T.serial(L // KEYS, annotations=PIPELINE):
                            with T.sblock("keys"):
                                K_tile = T.sblock_alloc_buffer((KEYS, D), "float16", scope="shared")
                                V_tile = T.sblock_alloc_buffer((KEYS, D), "float16", scope="shared")
                                fetch(K_tile, K, head, step * KEYS, KEYS, warp, lane)
                                fetch(V_tile, V, head, step * KEYS, KEYS, warp, lane)
                                with T.sblock("work"):
                                    S = T.sblock_alloc_buffer((BANDS, 2, KEYS // 8, 2), "float32", scope="local")
                                    rescale = T.sblock_alloc_buffer((BANDS, 2), "float32", scope="local")
                                    P_matrix = T.sblock_alloc_buffer((BANDS * 16, KEYS), "float16", scope=A)
                                    score(S, Q_tile, K_tile, warp, lane)
                                    raise_top(top, rescale, S, warp, lane)
                                    weigh(P_matrix, total, S, top, rescale, warp, lane)
                                    add_values(Y, rescale, P_matrix, V_tile, warp, lane)
                        divide(O, head, block * QUERIES, Y, total, warp, lane)
