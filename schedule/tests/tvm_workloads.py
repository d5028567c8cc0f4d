"""Small programs of random shapes, for real TVM to schedule."""

import tvm
from tvm import te, topi
from tvm.s_tir.meta_schedule.testing import te_workload


def matmul(n, m, k, dtype="float32", transposed=False):
    wide = {"float16": "float32", "int8": "int32"}.get(dtype, dtype)
    a = te.placeholder((n, k), dtype, "A")
    b = te.placeholder((m, k) if transposed else (k, m), dtype, "B")
    r = te.reduce_axis((0, k), "k")

    def element(i, j):
        return te.sum(a[i, r].astype(wide) * (b[j, r] if transposed else b[r, j]).astype(wide), r)

    return [a, b, te.compute((n, m), element, "C")]


def with_bias_and_relu(tensors):
    *inputs, c = tensors
    bias = te.placeholder((c.shape[-1],), c.dtype, "bias")
    biased = te.compute(c.shape, lambda *i: c(*i) + bias[i[-1]], "biased")
    zero = tvm.tirx.const(0, c.dtype)
    return [*inputs, bias, te.compute(c.shape, lambda *i: te.max(biased(*i), zero), "out")]


def unary(shape, make, dtype="float32"):
    x = te.placeholder(shape, dtype, "X")
    return [x, make(x)]


def normalization(shape, centred):
    x = te.placeholder(shape, "float32", "X")
    gain, shift = (te.placeholder(shape[-1:], "float32", name) for name in ("gain", "shift"))
    if centred:
        return [x, gain, shift, topi.nn.layer_norm(x, gain, shift, [len(shape) - 1])]
    return [x, gain, topi.nn.rms_norm(x, gain, [len(shape) - 1])]


def stencil(x):
    n, m = x.shape
    doubled = te.compute((n, m), lambda i, j: x[i, j] * 2.0, "doubled")
    rows = te.compute((n, m - 2), lambda i, j: doubled[i, j] + doubled[i, j + 2], "rows")
    return te.compute((n - 2, m - 2), lambda i, j: rows[i, j] + rows[i + 1, j] + rows[i + 2, j], "out")


def diamond(x):
    shared = te.compute(x.shape, lambda i, j: x[i, j] + 1.0, "shared")
    left = te.compute(x.shape, lambda i, j: shared[i, j] * 3.0, "left")
    right = te.compute(x.shape, lambda i, j: shared[i, j] - x[i, j], "right")
    return te.compute(x.shape, lambda i, j: left[i, j] * right[i, j], "out")


def quantized_matmul(rows, m, k, transposed):
    words, groups = ((m, k // 8), (m, k // 32)) if transposed else ((k // 8, m), (k // 32, m))
    x = te.placeholder((1, rows, k), "float16", "X")
    packed, scale = te.placeholder(words, "uint32", "packed"), te.placeholder(groups, "float16", "scale")

    def at(tensor, column, depth):
        return tensor[column, depth] if transposed else tensor[depth, column]

    def decode(i, j):
        column, depth = (i, j) if transposed else (j, i)
        word = at(packed, column, depth // 8) >> ((depth % 8).astype("uint32") * tvm.tirx.const(4, "uint32"))
        nibble = (word & tvm.tirx.const(15, "uint32")).astype("float16")
        return (nibble - tvm.tirx.const(7, "float16")) * at(scale, column, depth // 32)

    weight = te.compute((m, k) if transposed else (k, m), decode, "decode")
    r = te.reduce_axis((0, k), "k")
    product = te.compute((1, rows, m), lambda b, i, j: te.sum(x[b, i, r] * at(weight, j, r), r), "matmul")
    return [x, packed, scale, product]


def packed_dense(n, m, k):
    """MetaSchedule may lay the weights out anew."""
    a, b = te.placeholder((n, k), name="A"), te.placeholder((m, k), name="W")
    r = te.reduce_axis((0, k), "k")
    free = {"layout_free_placeholders": [b]}
    return [a, b, te.compute((n, m), lambda i, j: te.sum(a[i, r] * b[j, r], r), "dense", attrs=free)]


def convolution(image, weights, make, stride, padding):
    x, w = te.placeholder(image, name="X"), te.placeholder(weights, name="W")
    return [x, w, make(x, w, stride, padding, 1)]


def attention_scores(heads, length, depth):
    q = te.placeholder((1, heads, 1, depth), "float16", "Q")
    keys = te.placeholder((1, heads, length, depth), "float16", "K")
    r = te.reduce_axis((0, depth), "k")
    shape = (1, heads, 1, length)
    return [q, keys, te.compute(shape, lambda b, h, i, j: te.sum(q[b, h, i, r] * keys[b, h, j, r], r), "S")]


def general(rng):
    def size():
        return rng.choice([6, 8, 12, 16, 20, 24, 32, 64])

    def few():
        return rng.choice([2, 4, 8])

    def image():
        side = rng.choice([6, 8, 9, 14])
        return rng.choice([1, 2]), side, side, few()

    def window():
        return 3, rng.choice([1, 2]), rng.choice([0, 1])

    def pool(kind):
        steps = [rng.choice([1, 2])] * 2
        return lambda x: topi.nn.pool2d(x, [3, 3], steps, [1, 1], [1] * 4, kind, layout="NHWC")

    return {
        "matmul": lambda: matmul(size(), size(), size(), rng.choice(["float32", "int8"]), rng.random() < 0.5),
        "dense": lambda: with_bias_and_relu(matmul(size(), size(), size())),
        "packed": lambda: packed_dense(size(), size(), size()),
        "nchw": lambda: convolution((1, 4, 10, 10), (size(), 4, 3, 3), topi.nn.conv2d_nchw, *window()[1:]),
        "depthwise_nchw": lambda: convolution(
            (1, 8, size(), size()), (8, 1, 3, 3), topi.nn.depthwise_conv2d_nchw, *window()[1:]
        ),
        "gemv": lambda: matmul(1, size(), size() * 8, transposed=True),
        "bmm": lambda: te_workload.batch_matmul_nkkm(few(), size(), size(), size()),
        "scores": lambda: te_workload.transpose_batch_matmul(1, size(), few(), size()),
        "conv1d": lambda: te_workload.conv1d_nlc(1, size(), few(), few(), *window()),
        "conv2d": lambda: te_workload.conv2d_nhwc(*image(), few(), *window()),
        "grouped": lambda: te_workload.conv2d_nhwc(*image(), 8, *window(), rng.choice([1, 2]), 2),
        "depthwise": lambda: te_workload.depthwise_conv2d_nhwc(*image(), *window()),
        "deconv": lambda: te_workload.conv2d_transpose_nhwc(*image(), few(), 4, 2, 1),
        "conv_bn_relu": lambda: te_workload.conv2d_nhwc_bn_relu(*image(), few(), *window()),
        "norm": lambda: te_workload.norm_bmn(rng.choice([1, 2]), size(), size()),
        "softmax": lambda: unary((few(), size() * 4), topi.nn.softmax),
        "layer_norm": lambda: normalization((few(), size() * 4), True),
        "rms_norm": lambda: normalization((few(), size() * 4), False),
        "max_pool": lambda: unary(image(), pool("max")),
        "avg_pool": lambda: unary(image(), pool("avg")),
        "argmax": lambda: unary((few(), size() * 4), lambda x: topi.argmax(x, axis=1)),
        "stencil": lambda: unary((size(), size()), stencil),
        "diamond": lambda: unary((size(), size()), diamond),
        "transpose": lambda: unary((size(), size()), lambda x: topi.exp(topi.transpose(x + 1.0))),
        "reshape": lambda: unary((8, 12), lambda x: topi.exp(topi.reshape(x + 1.0, (4, 2, 12)))),
    }


def tensor_core(rng):
    def size():
        return rng.choice([16, 32, 40, 48, 60, 64, 128])

    def product():
        return matmul(size(), size(), size(), rng.choice(["float16", "int8"]), rng.random() < 0.5)

    half = {"in_dtype": "float16", "out_dtype": "float32"}
    return {
        "matmul": product,
        "dense": lambda: with_bias_and_relu(product()),
        "bmm": lambda: te_workload.batch_matmul_nkkm(rng.choice([1, 2]), size(), size(), size(), **half),
        "conv2d": lambda: te_workload.conv2d_nhwc(1, 8, 8, 16, size(), rng.choice([1, 3]), 1, 1, **half),
    }


def language_model(rng):
    def size():
        return rng.choice([64, 96, 128, 256, 1024, 4096])

    def rows():
        return rng.choice([1, 1, 37, 128, te.var("n", "int64"), te.var("n", "int32")])

    def product():
        return matmul(rows(), size(), size(), rng.choice(["float16", "float32", "int8"]), rng.random() < 0.5)

    return general(rng) | {
        "product": product,
        "layer": lambda: with_bias_and_relu(product()),
        "q4": lambda: quantized_matmul(rows(), size(), size(), True),
        "q4_kn": lambda: quantized_matmul(rows(), size(), size(), False),
        "softmax": lambda: unary((2, rows(), rng.choice([size(), te.var("m")])), topi.nn.softmax),
        "layer_norm": lambda: normalization((1, rows(), size()), True),
        "rms_norm": lambda: normalization((1, rows(), size()), False),
        "scores": lambda: attention_scores(rng.choice([4, 32]), rng.choice([size(), te.var("n")]), 128),
        "gate": lambda: unary((1, rows(), size()), lambda x: x * topi.sigmoid(x), "float16"),
        "heads": lambda: unary(
            (1, 7, 256), lambda x: topi.transpose(topi.reshape(x, (1, 7, 4, 64)), (0, 2, 1, 3))
        ),
        "column_sums": lambda: unary((size(), size()), lambda x: topi.sum(x, axis=0)),
        "transpose": lambda: unary((size(), size()), topi.transpose),
    }


def pick(rng, family):
    """A name, and a module with one function."""
    name, make = rng.choice(sorted(family(rng).items()))
    function = te.create_prim_func(list(make()), rng.choice([None, "int64"]))
    # What a user has is the text, so the schedule starts from that.
    return name, tvm.script.from_source(tvm.IRModule({"main": function}).script())
