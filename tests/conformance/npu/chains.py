"""Graphs for code generators' schedules, and for what they fuse. Each takes a graph.Graph."""

from npu.constructs import SAME, SHAPE, zero_point


def layer(g, x, outputs, kernel=1, stride=1, depthwise=False):
    depth, pad = x.shape[3], (kernel // 2, kernel // 2 - stride // 2) * 2
    options = {"stride": (stride, stride), "pad": pad, "zero_points": (zero_point(x.bits, -3), 0)}
    if depthwise:
        y, terms = g.depthwise(x, g.weights((kernel, kernel, depth, 1)), **options), kernel**2
    else:
        y, terms = (
            g.conv(x, g.weights((outputs, kernel, kernel, depth)), **options),
            kernel**2 * depth,
        )
    return g.rescale(y, x.bits, 1 / 80 / terms**0.5, (0, zero_point(x.bits, -3)))


def total(g, a, b, multipliers=(2**19, 2**19 * 0.7)):
    terms = [g.rescale(x, 32, m, (-3, 0)) for x, m in zip((a, b), multipliers, strict=True)]
    return g.rescale(g.add(*terms), 8, 0.6 / multipliers[0], (0, -3))


def residual_blocks(g, count=4, side=32):
    """Inverted ones, which need stripes to be small. Every other sum has short multipliers."""
    x = layer(g, g.input(8, (1, 2 * side, 2 * side, 3)), 16, 3, 2)
    for block in range(count):
        y = layer(g, layer(g, layer(g, x, 64), 64, 3, depthwise=True), 16)
        x = total(g, x, y, *[(100, 71)] * (block % 2))
    yield layer(g, g.avg_pool(g.max_pool(x, (2, 2), (2, 2)), (3, 3), pad=SAME), 40)


def whole_layers(g):
    """A random chain, whose operations each cover whole tensors if memory is ample."""
    pick = g.random.choice
    x = g.input(8, (1, int(pick((4, 16, 32))), int(pick((4, 16, 32))), int(pick((8, 40)))))
    for _ in range(12):
        kernel, kind = int(pick((1, 3, 5))), pick(4)
        stride = 1 + int(kernel > 1 and min(x.shape[1:3]) > 4 and pick(2))
        if kind < 2:
            x = layer(g, x, int(pick((8, 24, 72))), kernel, stride, depthwise=kind)
        elif kind == 2:
            x = g.max_pool(x, (3, 3), pad=SAME)
        else:
            x = total(g, x, g.input(8, x.shape))
    yield x


def fusions(g):
    """What Vela can do in one operation, but does in none of the constructs."""
    for bits in (8, 16):
        pooled = g.max_pool(g.input(bits, SHAPE), (2, 2))
        for x in pooled, layer(g, g.input(bits, SHAPE), SHAPE[3], 3, depthwise=True):
            yield g.table(x) if bits == 8 else g.rescale(g.table(x), 16, 2**-7)
    for weights, multiply in ((8, 3, 3, SHAPE[3]), g.conv), ((3, 3, SHAPE[3], 1), g.depthwise):
        yield g.rescale(g.rescale(multiply(g.input(16, SHAPE), g.weights(weights)), 32), 16, 0.001)
        yield g.rescale(multiply(g.input(16, SHAPE), g.weights(weights)), 32, 0.5)
    yield g.reduce("SUM", g.rescale(g.input(8, SHAPE), 32, 1, (5, 0)), 3)
