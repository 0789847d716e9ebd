"""The combinations of register values that a U55's or U65's command stream holds.

Each is an operation with one trait, or a way to address a feature map, which is the same for any
operation. Sizes and addresses count only by how they relate to each other.
"""

from math import ceil

from npu.registers import FIRST_TABLE, REVERSED, ROUNDINGS, SCALAR


def round_up(value, step):
    return ceil(value / step) * step


def map_traits(op, side):
    shape, strides = op.shape(side), op.strides(side)
    is_bricked = op.bits(f"{side}_PRECISION", 6)
    yield f"{side} in bricks" if is_bricked else f"{side} in NHWC"
    if shape.height > op[f"{side}_HEIGHT0_M1"] + 1:
        yield f"{side} in two tiles"
    for axis, length, stride in zip(("row", "pixel"), shape, strides, strict=False):
        if length > 1 and stride <= 0:
            yield f"{side} with a {'negative' if stride else 'zero'} {axis} stride"
    if min(shape.height, shape.width) > 1 and 0 < strides.height < strides.width:
        yield f"{side} transposed"


def is_usual_traversal(op):
    """As Vela chooses: by the share of the multipliers that each would keep busy."""
    taps, depth = op.kernel.height * op.kernel.width, op.shape("IFM").depth
    step = 4 // op.type("IFM").size_in_bytes()
    by_taps = round_up(depth, 8) * round_up(taps, step)
    return op.bits("KERNEL_STRIDE", 2) == (
        depth <= 8 or by_taps <= round_up(depth, 8 * step) * taps
    )


def window_traits(op):
    kernel = op.kernel
    yield f"stride {max(kernel.stride_x, kernel.stride_y)}"
    yield f"dilation {max(kernel.dilation_x, kernel.dilation_y)}"
    yield "padded" if any(op.padding) else "unpadded"
    yield f"upscale {op['IFM_UPSCALE']}"
    if max(kernel.height, kernel.width) > 8:
        yield "a window of more than 8"
    if op.command == "CONV":
        yield f"{'the usual' if is_usual_traversal(op) else 'the other'} traversal"


def operand_traits(op):
    broadcast = op["IFM2_BROADCAST"]
    yield "a scalar" if broadcast & SCALAR else "broadcast" if broadcast & 7 else "two whole maps"
    if broadcast & REVERSED:
        yield "reversed"
    if op.type("IFM2") != op.type("IFM"):
        yield "operands of two types"
    if op.name in ("ADD", "SUB"):
        if op.bits("IFM_PRECISION", 8, 2):
            yield f"a long operand scale, {ROUNDINGS[op.bits('IFM_PRECISION', 14, 2)].name}"
        elif op.bits("OPA_SCALE", 0, 16) != op.bits("OPB_SCALE", 0, 16):
            yield "unequal short operand scales"


def traits(op):
    yield f"from {op.type('IFM')} to {op.type('OFM')}"
    yield f"{op.type('IFM').size_in_bits()} bits in accumulator format {op['ACC_FORMAT']}"
    yield f"rounding {ROUNDINGS[op.bits('OFM_PRECISION', 14, 2)].name}"
    yield f"global scale {op.bits('OFM_PRECISION', 8)}"
    if op.bits("ACTIVATION", 0, 5) >= FIRST_TABLE:
        yield f"a table of {op.type('OFM')}"
    yield from (f"{side} with a zero point" for side in op.maps if op[f"{side}_ZERO_POINT"])
    if (op["IFM_REGION"], op["IFM_BASE0"]) == (op["OFM_REGION"], op["OFM_BASE0"]):
        yield "in place"
    if op.command != "ELEMENTWISE":
        yield from window_traits(op)
    if "IFM2" in op.maps:
        yield from operand_traits(op)


def combinations(operations):
    found = set()
    for op in (op for op in operations if op.command != "DMA_START"):
        found |= {(op.name, trait) for trait in traits(op)}
        for side in op.maps[: 2 if op["IFM2_BROADCAST"] & SCALAR else 3]:
            found |= {("any", trait) for trait in map_traits(op, side)}
    return found
