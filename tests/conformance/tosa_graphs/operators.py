"""For each TOSA operator, and each chain that the executor fuses, a maker of valid graphs."""

import math
from functools import partial

import numpy as np
import tosa_serializer as ts

from tosa_graphs.graph import STORAGE, limits

INTEGERS = ("INT8", "INT16", "INT32")
NARROW = ("INT8", "INT16", "FP32")
WIDE = ("INT32", "FP32")
EVERY = ("BOOL", *INTEGERS, "FP32")
CONVOLUTION_TYPES = (
    ("INT8", "INT8", "INT32"),
    ("INT8", "INT4", "INT32"),
    ("INT16", "INT8", "INT48"),
    ("FP32", "FP32", "FP32"),
)


def nan_mode(g):
    return g.pick(ts.NanPropagationMode.PROPAGATE, ts.NanPropagationMode.IGNORE)


def broadcast_shapes(g, count):
    shape = g.dims()
    shapes = [[1 if g.chance(0.2) else size for size in shape] for _ in range(count)]
    return shapes, list(np.broadcast_shapes(*shapes))


def elementwise(g, name, count, dtypes, result=None, bits=32):
    """`bits` keeps int32 operands clear of overflow."""
    dtype = g.pick(*dtypes)
    shapes, shape = broadcast_shapes(g, count)
    bounds = limits(f"INT{bits}") if dtype == "INT32" else ()
    inputs = [g.input(dtype, own, *bounds, special=True) for own in shapes]
    attributes = [nan_mode(g)] if name in ("MAXIMUM", "MINIMUM") else []
    g.add(name, inputs, result or dtype, shape, *attributes)


def shift(g, name):
    dtype = g.pick(*INTEGERS)
    (left, right), shape = broadcast_shapes(g, 2)
    inputs = [g.input(dtype, left), g.input(dtype, right, 0, int(dtype[3:]) - 1)]
    g.add(name, inputs, dtype, shape, *([g.chance()] if name.startswith("ARITHMETIC") else []))


def intdiv(g):
    (left, right), shape = broadcast_shapes(g, 2)
    divisors = g.random("INT32", right, 2, g.pick(9, 1 << 30)) * g.rng.choice([-1, 1], right)
    g.add("INTDIV", [g.input("INT32", left), g.input_of("INT32", divisors)], "INT32", shape)


def mul(g):
    dtype = g.pick(*INTEGERS, "INT32", "FP32")
    places = g.pick(0, g.between(1, 63)) if dtype == "INT32" else 0
    bounds = limits(f"INT{min(16 + places // 2, 32)}") if places else ()
    shapes, shape = broadcast_shapes(g, 2)
    inputs = [g.input(dtype, own, *bounds, special=True) for own in shapes]
    result = "FP32" if dtype == "FP32" else "INT32"
    g.add("MUL", [*inputs, g.constant_of("INT8", [places])], result, shape)


def power(g):
    (left, right), shape = broadcast_shapes(g, 2)
    g.add("POW", [g.input("FP32", left, 0.01), g.input("FP32", right)], "FP32", shape)


def negate(g):
    dtype = g.pick(*INTEGERS, "FP32")
    x = g.input(dtype, g.dims(), 1 - (1 << 31) if dtype == "INT32" else None, special=True)
    g.add("NEGATE", [x, g.zero_point(dtype), g.zero_point(dtype)], dtype, x.shape)


def select(g):
    dtype = g.pick(*EVERY)
    shapes, shape = broadcast_shapes(g, 3)
    inputs = [
        g.input(*pair, special=True) for pair in zip(("BOOL", dtype, dtype), shapes, strict=True)
    ]
    g.add("SELECT", inputs, dtype, shape)


def clamp(g, x=None):
    x = x or g.input(g.pick(*NARROW), g.dims(), special=True)
    bounds = [list(bound.tobytes()) for bound in np.sort(g.random(x.dtype, [2]))]
    return g.add("CLAMP", [x], x.dtype, x.shape, *bounds, nan_mode(g))


def table(g, x=None):
    x = x or g.input(g.pick("INT8", "INT16"), g.dims())
    if x.dtype == "INT8":
        return g.add("TABLE", [x, g.constant("INT8", [256])], "INT8", x.shape)
    return g.add("TABLE", [x, g.constant("INT16", [513], *limits("INT15"))], "INT32", x.shape)


def cast(g):
    source = g.pick(*EVERY)
    others = INTEGERS if source in ("BOOL", "FP32") else [t for t in EVERY if t != source]
    values = g.random(source, g.dims(), special=True)
    if source == "FP32":
        values = np.where(np.isnan(values), 1.5, values) * g.pick(1, 1, 100, 1e4, 1e9)
    g.add("CAST", [g.input_of(source, values)], g.pick(*others), values.shape)


def add_rescale(g, x, dtype, bits, per_channel, unsigned=(False, False)):
    """Scales by about 2 ** bits."""
    scale32 = x.dtype != "INT48" and g.chance(0.8)
    top = 31 if scale32 else 15
    count = [x.shape[-1] if per_channel else 1]
    multiplier = g.constant("INT32" if scale32 else "INT16", count, 1 << (top - 1), (1 << top) - 1)
    shifts = g.constant("INT8", count, min(max(top - bits, 2), 61), min(max(top - bits + 1, 2), 62))
    points = [
        g.constant_of(side, [g.pick(0, -32768)]) if flag and side == "INT16" else g.zero_point(side)
        for side, flag in zip((x.dtype, dtype), unsigned, strict=True)
    ]
    modes = ts.RoundingMode
    mode = g.pick(modes.SINGLE_ROUND, modes.DOUBLE_ROUND) if scale32 else modes.SINGLE_ROUND
    inputs = [x, multiplier, shifts, *points]
    return g.add("RESCALE", inputs, dtype, x.shape, scale32, mode, per_channel, *unsigned)


def rescale(g):
    source, target = g.pick(*INTEGERS, "INT48"), g.pick(*INTEGERS)
    size = int(source[3:]) if source in NARROW else g.between(8, int(source[3:]))
    unsigned = (False, False)
    if source in NARROW and target in NARROW:
        unsigned = g.pick(unsigned, (True, False), (False, True))
    x = g.input(source, g.dims(), *limits(f"INT{size}"))
    bits = min(int(target[3:]), 26) - size + g.between(-3, 1)
    return add_rescale(g, x, target, bits, bool(x.shape) and g.chance(), unsigned)


def window(g, kernel, dilation=1, max_pad=3):
    """Along one axis: the input's size, the output's, the stride and the padding."""
    while True:
        stride, outputs = g.between(1, 3), g.between(1, 6)
        pads = [g.between(0, max_pad), g.between(0, max_pad)]
        size = (outputs - 1) * stride + (kernel - 1) * dilation + 1 - sum(pads)
        if size > 0:
            return size, outputs, stride, pads


def transposed_window(g, kernel):
    while True:
        stride, size = g.between(1, 4), g.between(1, 5)
        pads = [g.between(1 - kernel, 2), g.between(1 - kernel, 2)]
        outputs = (size - 1) * stride + kernel + sum(pads)
        if outputs > 0:
            return size, outputs, stride, pads


def by_kind(windows):
    sizes, outputs, strides, pads = zip(*windows, strict=True)
    return list(sizes), list(outputs), list(strides), [pad for pair in pads for pad in pair]


def convolution(g, name, types=CONVOLUTION_TYPES):
    dtype, weight_type, result = g.pick(*types)
    kernel = [g.between(1, 4) for _ in range(3 if name == "CONV3D" else 2)]
    dilation = [g.between(1, 2) for _ in kernel]
    transposed = name == "TRANSPOSE_CONV2D"
    sizes, outputs, strides, pads = by_kind(
        transposed_window(g, k) if transposed else window(g, k, d)
        for k, d in zip(kernel, dilation, strict=True)
    )
    batch, channels, filters = g.between(1, 2), g.pick(1, 3, 8, 19), g.pick(1, 2, 5, 18)
    weight_shape = [filters, *kernel, channels]
    if name == "DEPTHWISE_CONV2D":
        weight_shape = [*kernel, channels, g.pick(1, 1, 3)]
        filters = channels * weight_shape[3]
    x = g.input(dtype, [batch, *sizes, channels])
    weights = (g.input if weight_type != "INT4" and g.chance(0.2) else g.constant)(
        weight_type, weight_shape
    )
    bounds = {"INT32": limits("INT16"), "INT48": limits("INT26"), "FP32": ()}[result]
    bias = g.constant(result, [g.pick(1, filters, filters)], *bounds)
    inputs = [x, weights, bias, g.zero_point(dtype), g.zero_point(weight_type)]
    attributes = [pads, strides, *([] if transposed else [dilation]), False]
    shape = [batch, *outputs, filters]
    return g.add(name, inputs, result, shape, *attributes, getattr(ts.DType, result))


def matmul(g, types=(("INT8", "INT32"), ("INT16", "INT48"), ("FP32", "FP32"))):
    dtype, result = g.pick(*types)
    batch, rows, depth, columns = g.between(1, 3), *(g.pick(1, 2, 7, 16, 35) for _ in range(3))
    a = g.input(dtype, [batch, rows, depth])
    b = g.pick(g.input, g.constant)(dtype, [batch, depth, columns])
    inputs = [a, b, g.zero_point(dtype), g.zero_point(dtype)]
    return g.add("MATMUL", inputs, result, [batch, rows, columns])


def pool(g, name):
    dtype, kernel = g.pick(*NARROW), [g.between(1, 7), g.between(1, 7)]
    sizes, outputs, strides, pads = by_kind(window(g, k, max_pad=k - 1) for k in kernel)
    batch, channels = g.between(1, 2), g.pick(1, 3, 20, 20, 260)
    inputs = [g.input(dtype, [batch, *sizes, channels], special=name == "MAX_POOL2D")]
    last = nan_mode(g)
    if name == "AVG_POOL2D":
        inputs += [g.zero_point(dtype), g.zero_point(dtype)]
        last = ts.DType.FP32 if dtype == "FP32" else ts.DType.INT32
    g.add(name, inputs, dtype, [batch, *outputs, channels], kernel, strides, pads, last)


def fft(g, name):
    shape = [g.between(1, 2), 1 << g.between(0, 3), 1 << g.between(0, 5)]
    if name == "FFT2D":
        inputs = [g.input("FP32", shape), g.input("FP32", shape)]
        g.add(name, inputs, "FP32", shape, g.chance(), False)
    else:
        g.add(name, [g.input("FP32", shape)], "FP32", [*shape[:2], shape[2] // 2 + 1], False)


def reduce(g, name, dtypes):
    dtype, shape = g.pick(*dtypes), g.dims(1)
    axis = g.between(0, len(shape) - 1)
    compares = name in ("ARGMAX", "REDUCE_MAX", "REDUCE_MIN")
    bounds = {("REDUCE_SUM", "INT32"): limits("INT22"), ("REDUCE_PRODUCT", "FP32"): (0.5, 1.5)}
    x = g.input(dtype, shape, *bounds.get((name, dtype), ()), special=compares)
    result, kept = ("INT32", []) if name == "ARGMAX" else (dtype, [1])
    attributes = [axis, nan_mode(g)] if compares else [axis]
    g.add(name, [x], result, shape[:axis] + kept + shape[axis + 1 :], *attributes)


def any_tensor(g, low_rank=1):
    return g.input(g.pick(*EVERY), g.dims(low_rank))


def concat(g):
    first = any_tensor(g)
    axis = g.between(0, len(first.shape) - 1)

    def resized(size):
        return [*first.shape[:axis], size, *first.shape[axis + 1 :]]

    parts = [first] + [g.input(first.dtype, resized(g.between(1, 4))) for _ in range(g.pick(0, 3))]
    g.add("CONCAT", parts, first.dtype, resized(sum(part.shape[axis] for part in parts)), axis)


def pad(g):
    x = any_tensor(g)
    pads = np.array([[g.pick(0, 0, 1, 2), g.pick(0, 0, 1, 2)] for _ in x.shape])
    inputs = [x, g.shape(pads.ravel()), g.constant(x.dtype, [1])]
    g.add("PAD", inputs, x.dtype, (pads.sum(1) + x.shape).tolist())


def reshape(g, x=None, shape=None):
    x = x or any_tensor(g, 0)
    shape = shape or g.pick(x.shape[::-1], [math.prod(x.shape)])
    return g.add("RESHAPE", [x, g.shape(shape)], x.dtype, shape)


def reverse(g, x=None):
    x = x or any_tensor(g)
    return g.add("REVERSE", [x], x.dtype, x.shape, g.between(0, len(x.shape) - 1))


def slice_(g):
    x = any_tensor(g)
    start = [g.pick(0, g.between(0, size - 1)) for size in x.shape]
    shape = [
        g.pick(n - first, g.between(1, n - first)) for n, first in zip(x.shape, start, strict=True)
    ]
    g.add("SLICE", [x, g.shape(start), g.shape(shape)], x.dtype, shape)


def tile(g):
    x = any_tensor(g)
    multiples = [g.pick(1, 1, 2, 3) for _ in x.shape]
    g.add("TILE", [x, g.shape(multiples)], x.dtype, np.multiply(x.shape, multiples).tolist())


def transpose(g):
    x = any_tensor(g)
    order = g.rng.permutation(len(x.shape)).tolist()
    g.add("TRANSPOSE", [x], x.dtype, [x.shape[axis] for axis in order], order)


def gather(g):
    x, count = g.input(g.pick(*INTEGERS, "FP32"), g.dims(3, 3)), g.between(1, 7)
    indices = g.input("INT32", [x.shape[0], count], 0, x.shape[1] - 1)
    g.add("GATHER", [x, indices], x.dtype, [x.shape[0], count, x.shape[2]])


def scatter(g):
    x = g.input(g.pick(*INTEGERS, "FP32"), g.dims(3, 3))
    batch, rows, channels = x.shape
    count = g.between(1, rows)
    indices = g.input_of("INT32", [g.rng.permutation(rows)[:count] for _ in range(batch)])
    g.add("SCATTER", [x, indices, g.input(x.dtype, [batch, count, channels])], x.dtype, x.shape)


def resize_axis(g, size):
    while True:
        n = g.pick(1, 2, 3, 4, 7, 16, 2048)
        d = g.between(max(1, n // 4), 2 * n)
        offset, border = g.between(-n, n), g.between(-n, n - 1)
        border -= ((size - 1) * n - offset + border) % d
        outputs = ((size - 1) * n - offset + border) // d + 1
        if outputs > 0:
            return outputs, offset, border, [n, d]


def resize(g):
    x = g.input(g.pick(*NARROW), [g.between(1, 2), g.between(1, 6), g.between(1, 6), g.pick(1, 5)])
    outputs, offsets, borders, scales = by_kind(resize_axis(g, size) for size in x.shape[1:3])
    mode, result = ts.ResizeMode.NEAREST, x.dtype
    if g.chance():
        mode = ts.ResizeMode.BILINEAR
        result = {"INT8": "INT32", "INT16": "INT48", "FP32": "FP32"}[x.dtype]
    inputs = [x, g.shape(scales), g.shape(offsets), g.shape(borders)]
    g.add("RESIZE", inputs, result, [x.shape[0], *outputs, x.shape[3]], mode)


def constant(g):
    x = g.constant(
        g.pick(*(dtype for dtype in STORAGE if dtype not in ("SHAPE", "INT4"))), g.dims()
    )
    g.add("IDENTITY", [x], x.dtype, x.shape)
    reverse(g)  # The reference model's program refuses a graph without inputs.


def activations(g, x):
    """Goes on with a CLAMP, a TABLE or both, and at times needs a tensor from inside the chain."""
    for layer in (clamp, table):
        if x.dtype != "INT32" and g.chance():
            x = layer(g, x)
    if g.chance(0.25):
        g.also_output.append(g.pick(*g.operators).outputs[0])
    return x


def fused_convolution(g):
    name = g.pick("CONV2D", "CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "CONV3D", "MATMUL")
    if name == "MATMUL":
        x = matmul(g, [("INT8", "INT32")])
    else:
        x = convolution(g, name, CONVOLUTION_TYPES[:3])
    dtype = g.pick("INT8", *INTEGERS)
    bits = min(int(dtype[3:]), 16) - (26 if x.dtype == "INT48" else 18)
    activations(g, add_rescale(g, x, dtype, bits, g.chance(0.8)))


def quantized_add(g, a, b):
    scale = g.pick(4, 19)
    wide = [add_rescale(g, x, "INT32", scale - g.between(0, 2), False) for x in (a, b)]
    shape = list(np.broadcast_shapes(a.shape, b.shape))
    total = g.add(g.pick("ADD", "SUB"), wide, "INT32", shape)
    return activations(g, add_rescale(g, total, "INT8", -scale, False))


def fused_add(g):
    shapes = broadcast_shapes(g, 2)[0] if g.chance(0.2) else [g.dims()] * 2
    quantized_add(g, *(g.input("INT8", shape) for shape in shapes))


def web(g):
    """Tensors with several readers and long lives, some through views, to test reuse of memory."""
    shape = [g.between(1, 6), g.between(1, 30)]
    live = [g.input("INT8", shape), g.input("INT8", shape), g.constant("INT8", shape)]
    for _ in range(16):
        x, y = g.pick(*live), g.pick(*live[-3:])
        make = g.pick(
            partial(quantized_add, g, x, y),
            partial(table, g, x),
            partial(reverse, g, x),
            partial(reshape, g, y, shape),
            partial(g.add, "IDENTITY", [x], "INT8", shape),
            partial(g.add, "BITWISE_XOR", [x, y], "INT8", shape),
        )
        live.append(make())


def family(maker, names, **options):
    return {name: partial(maker, name=name, **options) for name in names.split()}


FLOAT_FUNCTIONS = "CEIL COS ERF EXP FLOOR LOG RECIPROCAL RSQRT SIGMOID SIN TANH"

OPERATORS = {
    **family(elementwise, FLOAT_FUNCTIONS, count=1, dtypes=["FP32"]),
    **family(elementwise, "ABS", count=1, dtypes=WIDE, bits=31),
    **family(elementwise, "CLZ", count=1, dtypes=["INT32"]),
    **family(elementwise, "BITWISE_NOT", count=1, dtypes=INTEGERS),
    **family(elementwise, "LOGICAL_NOT", count=1, dtypes=["BOOL"]),
    **family(elementwise, "IDENTITY", count=1, dtypes=[*EVERY, "INT48"]),
    **family(elementwise, "ADD SUB", count=2, dtypes=WIDE, bits=31),
    **family(elementwise, "MAXIMUM MINIMUM", count=2, dtypes=WIDE),
    **family(elementwise, "EQUAL GREATER GREATER_EQUAL", count=2, dtypes=WIDE, result="BOOL"),
    **family(elementwise, "BITWISE_AND BITWISE_OR BITWISE_XOR", count=2, dtypes=INTEGERS),
    **family(elementwise, "LOGICAL_AND LOGICAL_OR LOGICAL_XOR", count=2, dtypes=["BOOL"]),
    **family(shift, "ARITHMETIC_RIGHT_SHIFT LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT"),
    **family(convolution, "CONV2D CONV3D DEPTHWISE_CONV2D TRANSPOSE_CONV2D"),
    **family(pool, "AVG_POOL2D MAX_POOL2D"),
    **family(fft, "FFT2D RFFT2D"),
    **family(reduce, "ARGMAX", dtypes=NARROW),
    **family(reduce, "REDUCE_ALL REDUCE_ANY", dtypes=["BOOL"]),
    **family(reduce, "REDUCE_MAX REDUCE_MIN", dtypes=[*INTEGERS, "FP32"]),
    **family(reduce, "REDUCE_PRODUCT", dtypes=["FP32"]),
    **family(reduce, "REDUCE_SUM", dtypes=WIDE),
    "CAST": cast,
    "CLAMP": clamp,
    "CONCAT": concat,
    "CONST": constant,
    "GATHER": gather,
    "INTDIV": intdiv,
    "MATMUL": matmul,
    "MUL": mul,
    "NEGATE": negate,
    "PAD": pad,
    "POW": power,
    "RESCALE": rescale,
    "RESHAPE": reshape,
    "RESIZE": resize,
    "REVERSE": reverse,
    "SCATTER": scatter,
    "SELECT": select,
    "SLICE": slice_,
    "TABLE": table,
    "TILE": tile,
    "TRANSPOSE": transpose,
}

CHAINS = {"fused_convolution": fused_convolution, "fused_add": fused_add, "web": web}
