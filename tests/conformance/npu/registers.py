"""A U55's or U65's command stream as Vela's own tables read it, and as its public API writes it."""

from contextlib import redirect_stdout
from dataclasses import dataclass
from math import ceil

import numpy as np
from ethosu.vela import api
from ethosu.vela import register_command_stream_generator as generator
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import cmd0, cmd1
from ethosu.vela.operation import ExplicitScaling

HEADER_WORDS = 8
TYPES = {
    (kind.size_in_bytes(), kind.is_signed()): kind
    for kind in api.NpuDataType
    if kind.size_in_bits() > 4
}
ROUNDINGS, POOLS, FUNCTIONS, UPSCALES = (
    {int(getattr(code, "value", code)): meaning for meaning, code in table.items()}
    for table in (
        generator.rounding_mode_map,
        generator.pooling_op_map,
        generator.elementwise_op_map,
        generator.resampling_mode_map,
    )
)
UNARY = ("ABS", "LRELU", "CLZ")
SCALAR, REVERSED, FIRST_TABLE = 0x80, 0x40, 16


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


@dataclass
class Operation:
    """With the registers as they stand when it starts. A long one has 40 bits."""

    command: str
    parameter: int
    registers: dict

    def __getitem__(self, name):
        return self.registers.get(name, 0)

    def bits(self, name, first, count=1):
        return self[name] >> first & (1 << count) - 1

    @property
    def name(self):
        if self.command == "POOL":
            return f"{POOLS[self.parameter].name}_POOL"
        return FUNCTIONS[self.parameter].name if self.command == "ELEMENTWISE" else self.command

    @property
    def maps(self):
        has_second = self.command == "ELEMENTWISE" and self.name not in UNARY
        return ["IFM", "OFM", *["IFM2"] * has_second]

    def type(self, side):
        size = 1 << self.bits(f"{side}_PRECISION", 1 if side == "OFM" else 2, 2)
        return TYPES[size, bool(self.bits(f"{side}_PRECISION", 0))]

    def scale(self, name):
        return self.bits(name, 0, 32), self[name] >> 32

    @property
    def kernel(self):
        dilations = [1 + self.bits("KERNEL_STRIDE", bit) for bit in (3, 4)]
        strides = [
            1 + self.bits("KERNEL_STRIDE", low) + 2 * self.bits("KERNEL_STRIDE", high, 3)
            for low, high in ((0, 6), (1, 9))
        ]
        reach = self["KERNEL_WIDTH_M1"], self["KERNEL_HEIGHT_M1"]
        sizes = [length // step + 1 for length, step in zip(reach, dilations, strict=True)]
        return api.NpuKernel(*sizes, *strides, *dilations)

    @property
    def padding(self):
        return api.NpuPadding(*(self[f"IFM_PAD_{s}"] for s in ("TOP", "LEFT", "BOTTOM", "RIGHT")))

    def shape(self, side):
        height, width, depth = (self[f"OFM_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH"))
        if side == "IFM2":
            lengths = enumerate((height, width, depth))
            return api.NpuShape3D(*(1 if self.bits("IFM2_BROADCAST", i) else n for i, n in lengths))
        if side == "IFM" and self.command != "ELEMENTWISE":
            k, pad, upscale = self.kernel, self.padding, 2 if self["IFM_UPSCALE"] else 1
            height = (height - 1) * k.stride_y + self["KERNEL_HEIGHT_M1"] + 1 - pad.top - pad.bottom
            width = (width - 1) * k.stride_x + self["KERNEL_WIDTH_M1"] + 1 - pad.left - pad.right
            height, width = ceil(height / upscale), ceil(width / upscale)
            depth = self["IFM_DEPTH_M1"] + 1
        return api.NpuShape3D(height, width, depth)

    def strides(self, side):
        return api.NpuShape3D(*(signed(self[f"{side}_STRIDE_{a}"], 40) for a in "YXC"))

    def streams(self, kind, cores):
        names = [f"{kind}{'1' * core}" for core in range(cores)]
        return [
            api.NpuAddressRange(self[f"{kind}_REGION"], self[f"{n}_BASE"], self[f"{n}_LENGTH"])
            for n in names
            if self[f"{n}_LENGTH"]
        ]


def read_words(words):
    words, registers, operations = iter(map(int, words)), {}, []
    for word in words:
        code, value = word & 0x3FF, word >> 16
        if word & 0x4000:
            registers[cmd1(code).name.removeprefix("NPU_SET_")] = (value & 0xFF) << 32 | next(words)
        elif (name := cmd0(code).name).startswith("NPU_SET_"):
            registers[name.removeprefix("NPU_SET_")] = value
        elif not name.endswith(("WAIT", "STOP")):
            operations.append(Operation(name.removeprefix("NPU_OP_"), value, dict(registers)))
    return operations


def read_binary(path):
    """Returns the operations, transfers among them, and the constants."""
    with np.load(path) as file:
        words = np.frombuffer(file["cmd_data"].tobytes(), "<u4")[HEADER_WORDS:]
        return read_words(words), file["weight_data"].tobytes()


def accelerator_of(setup):
    return api.NpuAccelerator["Ethos_" + setup.accelerator[6:].upper().replace("-", "_")]


def feature_map(op, side):
    result = api.NpuFeatureMap()
    result.data_type, result.region = op.type(side), op[f"{side}_REGION"]
    result.shape, result.strides = op.shape(side), op.strides(side)
    result.layout = api.NpuLayout["NHCWB16" if op.bits(f"{side}_PRECISION", 6) else "NHWC"]
    zero_point = op[f"{side}_ZERO_POINT"]
    is_signed = result.data_type.is_signed()
    zero_point = signed(zero_point, 16) if is_signed else zero_point
    # The API gives int16 long accumulators only if it has a scale.
    is_short = op.command in ("CONV", "DEPTHWISE") and not op["ACC_FORMAT"]
    result.quantization = api.NpuQuantization(None if is_short else 1, zero_point)
    result.tiles = api.NpuTileBox(
        *(op[f"{side}_{name}_M1"] + 1 for name in ("HEIGHT0", "HEIGHT1", "WIDTH0")),
        [op[f"{side}_BASE{tile}"] for tile in range(4)],
    )
    return result


def elementwise(op):
    result = api.NpuElementWiseOperation(FUNCTIONS[op.parameter])
    result.rescale = op.scale("OFM_SCALE")
    if "IFM2" in op.maps:
        result.ifm2 = feature_map(op, "IFM2")
        result.reversed_operands = bool(op["IFM2_BROADCAST"] & REVERSED)
        if op["IFM2_BROADCAST"] & SCALAR:
            scalar, is_signed = op["IFM2_SCALAR"], result.ifm2.data_type.is_signed()
            scalar = signed(scalar, 16) if is_signed else scalar
            result.ifm2_scalar = scalar - result.ifm2.quantization.zero_point
    return result


def windowed(op, cores):
    if op.command == "POOL":
        result = api.NpuPoolingOperation(POOLS[op.parameter])
        if op.bits("OFM_PRECISION", 8):
            multiplier, shift = op.scale("OFM_SCALE")
            result.rescale = ExplicitScaling(False, [shift], [multiplier])
    else:
        is_dense = op.command == "CONV"
        result = api.NpuConv2DOperation() if is_dense else api.NpuConvDepthWiseOperation()
        order = "PART_KERNEL_FIRST" if op.bits("KERNEL_STRIDE", 2) else "DEPTH_FIRST"
        result.block_traversal = api.NpuBlockTraversal[order]
        result.weights, result.biases = op.streams("WEIGHT", cores), op.streams("SCALE", cores)
    result.kernel, result.padding = op.kernel, op.padding
    return result


def for_api(op):
    """What the operation does, with nothing of how it uses the NPU's own memory or overlaps."""
    if op.command == "DMA_START":
        source, target = (
            api.NpuAddressRange(op[f"DMA0_{end}_REGION"], op[f"DMA0_{end}"], op["DMA0_LEN"])
            for end in ("SRC", "DST")
        )
        return api.NpuDmaOperation(source, target)
    cores = 1 + op["PARALLEL_MODE"]
    result = elementwise(op) if op.command == "ELEMENTWISE" else windowed(op, cores)
    result.ifm, result.ofm = feature_map(op, "IFM"), feature_map(op, "OFM")
    if op.name == "ABS":
        multiplier, shift = op.scale("OFM_SCALE")
        result.ofm.quantization = result.ofm.quantization._replace(scale_f32=multiplier / 2**shift)
    result.ifm_upscale = UPSCALES[op["IFM_UPSCALE"]]
    result.rounding_mode = ROUNDINGS[op.bits("OFM_PRECISION", 14, 2)]
    table = op.bits("ACTIVATION", 0, 5) - FIRST_TABLE
    kind = api.NpuActivationOp["TABLE_LOOKUP" if table >= 0 else "NONE_OR_RELU"]
    result.activation = activation = api.NpuActivation(kind)
    activation.lookup_table_index = table
    activation.min, activation.max = (
        signed(op[f"ACTIVATION_{end}"], 16) - result.ofm.quantization.zero_point
        for end in ("MIN", "MAX")
    )
    axes = "HEIGHT", "WIDTH", "DEPTH"
    result.block_config = api.NpuShape3D(*(op[f"OFM_BLK_{axis}_M1"] + 1 for axis in axes))
    return result


def through_api(operations, setup):
    """The same operations, as Vela's API writes them."""
    with redirect_stdout(None):
        words = api.npu_generate_register_command_stream(
            list(map(for_api, operations)), accelerator_of(setup)
        )
    return read_words(words)
