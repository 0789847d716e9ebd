"""Seeded graphs of one operator each, in the text form, with attributes past the NPUs' limits.

Each maker takes a random.Random and returns the input's type and the lines that compute %y from %x.
"""

import math


def tensor(shape, dtype="f32"):
    return f"{dtype}<{'x'.join(map(str, shape))}>"


def weight(r, *shape):
    return f"{tensor(shape)}(random {r.randrange(1, 1000)})"


def pairs(**attributes):
    return " ".join(f"{name}={list(values)}" for name, values in attributes.items())


def slides(r, pool=False, dilates=True):
    """For each axis: the length, kernel, stride, dilation and padding on either side."""
    still = r.choice((None, None, None, 0, 1))
    for axis in (0, 1):
        if axis == still:
            yield r.choice((1, 1, 3)), 1, 1, 1, 0, 0
            continue
        kernel = r.choice((1, 2, 3, 3, 4, 5, 7, 10, *[70] * (still is not None)))
        stride = r.choice((1, 1, 2, 3, 4, 5, 6, 8, kernel))
        dilation = r.choice((1, 1, 1, 2, 3, 4)) if dilates else 1
        reach = (kernel - 1) * dilation + 1
        most = kernel // 2 if pool else reach + 1
        before, after = (r.choice((0, r.randint(0, most), most // 2)) for _ in range(2))
        least = reach if pool else max(reach - before - after, 1)
        yield (
            least + r.randint(0, r.choice((4, 4, 10)) * stride),
            kernel,
            stride,
            dilation,
            before,
            after,
        )


def window(axes):
    _, kernel, stride, dilation, before, after = zip(*axes, strict=True)
    return pairs(
        kernel=kernel, stride=stride, dilation=dilation, pad_before=before, pad_after=after
    )


def channels(r):
    """Groups, and the inputs and outputs of each."""
    return r.choice(
        ((1, 3, 5), (1, 1, 4), (1, 16, 8), (5, 1, 1), (16, 1, 1), (3, 1, 2), (2, 3, 2), (5, 8, 8))
    )


def batch(r):
    return r.choice((1, 1, 1, 2))


def conv(r):
    axes, (groups, inputs, outputs) = list(slides(r)), channels(r)
    taps = weight(r, groups * outputs, inputs, axes[0][1], axes[1][1])
    shape = batch(r), groups * inputs, axes[0][0], axes[1][0]
    bias = weight(r, groups * outputs)
    return tensor(shape), f"%y = conv %x, {taps}, {bias} {window(axes)} groups={groups}"


def conv_transpose(r):
    axes, (groups, inputs, outputs) = [], channels(r)
    for _ in range(2):
        length, kernel, stride = r.randint(1, 6), r.randint(1, 6), r.choice((1, 2, 2, 3, 4, 5))
        dilation = r.choice((1, 1, 1, 2, 3))
        before = r.randint(0, min(((length - 1) * stride + (kernel - 1) * dilation) // 2, 4))
        after = before - r.randrange(max(stride, dilation))
        axes.append((length, kernel, stride, dilation, before, after))
    taps = weight(r, groups * inputs, outputs, axes[0][1], axes[1][1])
    shape = batch(r), groups * inputs, axes[0][0], axes[1][0]
    bias = weight(r, groups * outputs)
    return tensor(shape), f"%y = conv_transpose %x, {taps}, {bias} {window(axes)} groups={groups}"


def pool(r):
    kind = r.choice(("avg_pool", "max_pool"))
    axes = list(slides(r, pool=True, dilates=kind == "max_pool"))
    shape = batch(r), r.choice((1, 3, 16)), axes[0][0], axes[1][0]
    first, second = (r.choice((0, 0, 0, 1, 2)) * (kind == "avg_pool") for _ in range(2))
    amounts = [0, 0, first, second]
    return tensor(shape), (
        f"%p = pad %x before={amounts} after={amounts}\n%y = {kind} %p {window(axes)}"
        if first or second
        else f"%y = {kind} %x {window(axes)}"
    )


def resize(r):
    shape = [batch(r), r.choice((1, 3, 8)), r.choice((1, 2, 5, 8, 32)), r.choice((1, 3, 6, 16, 48))]
    mode = r.choice(("", "", "bilinear", "bilinear", "bilinear align_corners"))
    zooms = [r.choice((1 / 16, 1 / 4, 0.5, 2 / 3, 1, 1.3, 1.5, 2, 2, 3, 4, 8)) for _ in range(2)]
    zooms[1] = r.choice(zooms)
    sizes = [math.floor(length * zoom) for length, zoom in zip(shape[2:], zooms, strict=True)]
    if min(sizes) > 0 and r.random() < 0.3:
        mode += f" zoom={zooms}"
    result = tensor([*shape[:2], *(max(size, 1) for size in sizes)])
    return tensor(shape), f"%y = resize %x {mode} : {result}"


def any_shape(r):
    rank = r.randint(1, 7)
    return [r.choice((1, 2, 2, 3) if rank > 4 else (1, 2, 5, 8, 19)) for _ in range(rank)]


def reduce(r):
    shape = any_shape(r)
    axes = sorted(r.sample(range(len(shape)), r.randint(1, min(len(shape), 3))))
    return tensor(shape), f"%y = {r.choice(('mean', 'sum'))} %x axes={axes}"


def indices(r, length):
    count, period, step = r.randint(1, 40), r.randint(1, 4), r.randint(0, 3)
    pattern = [r.randrange(3) for _ in range(period)]
    return r.choice(
        (
            [r.randrange(length) for _ in range(count)],
            [min(i // period * step + pattern[i % period], length - 1) for i in range(count)],
            [min(abs(i - 5), length - 1) for i in range(count)],
        )
    )


def constant(shape, values):
    return f"{tensor(shape, 'i32')}({', '.join(map(str, values))})"


def move(r):
    shape, dtype = any_shape(r), r.choice(("f32", "f32", "f32", "i32", "i16", "u8", "bool"))
    rank, axis = len(shape), r.randrange(len(shape))
    length = shape[axis] = r.choice((4, 7, 12, 37))
    start, step = r.randrange(3), r.randint(1, 5)
    count = r.randint(1, (length - 1 - start) // step + 1)
    taken = indices(r, length)
    places = [place - r.choice((0, length)) for place in r.sample(range(length), count)]
    picks = [min(each, 3) for each in shape]
    chosen = [r.randrange(length) for _ in range(math.prod(picks))]
    before, after = ([r.choice((0, 0, 2)) * (i >= rank - 3) for i in range(rank)] for _ in range(2))
    part = f"%p = slice %x axis={axis} start={length - count} length={count}\n"
    lines = (
        f"%y = slice %x axis={axis} start={start} length={count} step={step}",
        f"{part}%y = insert %x, %p axis={axis} start={start} step={step}",
        f"{part}%y = put %x, {constant([count], places)}, %p axis={axis}",
        f"%y = take %x, {constant([len(taken)], taken)} axis={axis}",
        f"%y = gather %x, {constant(picks, chosen)} axis={axis}",
        f"%y = flip %x axis={axis}",
        f"%y = permute %x order={r.sample(range(rank), rank)}",
        f"%y = permute %x order={r.sample(range(rank), rank)}",
        f"%y = pad %x before={before} after={after} value={200 if dtype == 'u8' else 1}",
        f"%p = slice %x axis={axis} start=1 length=1\n%y = broadcast %p : {tensor(shape, dtype)}",
    )
    return tensor(shape, dtype), r.choice(lines)


def shuffle(r):
    """Between two layers, as pixel and channel shuffles are."""

    def image(factors):
        first, second = sorted(r.choices(range(len(factors) + 1), k=2))
        return [1, *map(math.prod, (factors[:first], factors[first:second], factors[second:]))]

    factors = [r.choice((1, 2, 2, 3, 4)) for _ in range(r.randint(3, 5))]
    order = r.sample(range(len(factors)), len(factors))
    before, after = image(factors), image([factors[axis] for axis in order])
    return tensor([1, 2, *before[2:]]), (
        f"%a = conv %x, {weight(r, before[1], 2, 1, 1)}, {weight(r, before[1])} kernel=[1, 1]\n"
        f"%b = reshape %a : {tensor(factors)}\n"
        f"%c = permute %b order={order}\n"
        f"%d = reshape %c : {tensor(after)}\n"
        f"%y = conv %d, {weight(r, 4, after[1], 1, 1)}, {weight(r, 4)} kernel=[1, 1]"
    )


MAKERS = conv, conv_transpose, pool, resize, reduce, move, shuffle
