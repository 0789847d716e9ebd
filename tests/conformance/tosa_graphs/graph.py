"""A TOSA graph with values for its inputs, and random data for it."""

from dataclasses import dataclass

import numpy as np
import tosa_serializer as ts

STORAGE = {
    "BOOL": np.bool_,
    "INT4": np.int8,
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT48": np.int64,
    "FP32": np.float32,
    "SHAPE": np.int64,
}


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    shape: list
    data: np.ndarray | None = None


@dataclass
class Operator:
    name: str
    inputs: list
    outputs: list
    attributes: list  # in the order of the schema


def limits(dtype):
    if dtype == "BOOL":
        return 0, 1
    half = 1 << (int(dtype.removeprefix("INT")) - 1)
    return -half + (dtype == "INT4"), half - 1


class Graph:
    def __init__(self, rng):
        self.rng = rng
        self.tensors, self.operators, self.inputs, self.also_output = [], [], [], []

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def dims(self, low_rank=0, high_rank=6):
        """Mostly small, and at times with one axis longer than any batch of the executor's."""
        rank = self.between(low_rank, high_rank)
        shape = [self.between(1, 5 if rank < 5 else 3) for _ in range(rank)]
        if shape and self.chance(0.3):
            shape[self.between(0, rank - 1)] = self.pick(17, 33, 270 if rank < 4 else 20)
        return shape

    def random(self, dtype, shape, low=None, high=None, special=False):
        """Integers favour their extremes and zero; `special` mixes in infinities, NaN and ties."""
        if dtype == "FP32":
            values = self.rng.uniform(-4 if low is None else low, high or 4, shape)
            rare = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 0.5, -2.5] if special else []
        else:
            low = limits(dtype)[0] if low is None else low
            high = limits(dtype)[1] if high is None else high
            values = self.rng.integers(low, high + 1, shape)
            rare = [low, high, min(max(0, low), high)]
        if rare:
            values = np.where(self.rng.random(shape) < 0.15, self.rng.choice(rare, shape), values)
        return np.asarray(values, STORAGE[dtype])

    def _tensor(self, dtype, shape, data=None):
        self.tensors.append(Tensor(f"t{len(self.tensors)}", dtype, list(shape), data))
        return self.tensors[-1]

    def input_of(self, dtype, values):
        values = np.asarray(values, STORAGE[dtype])
        self.inputs.append(self._tensor(dtype, values.shape, values))
        return self.inputs[-1]

    def input(self, dtype, shape, *bounds, **options):
        return self.input_of(dtype, self.random(dtype, shape, *bounds, **options))

    def constant_of(self, dtype, values):
        values = np.asarray(values, STORAGE[dtype])
        return self._tensor(dtype, values.shape, values)

    def constant(self, dtype, shape, *bounds):
        return self.constant_of(dtype, self.random(dtype, shape, *bounds))

    def shape(self, values):
        return self.constant_of("SHAPE", values)

    def zero_point(self, dtype):
        return self.constant(dtype, [1]) if dtype == "INT8" else self.constant_of(dtype, [0])

    def add(self, name, inputs, dtype, shape, *attributes):
        outputs = [self._tensor(dtype, shape) for _ in range(2 if "FFT" in name else 1)]
        self.operators.append(Operator(name, list(inputs), outputs, list(attributes)))
        return outputs[0]

    @property
    def outputs(self):
        """What no operator reads, and whatever else was asked for."""
        read = {tensor for op in self.operators for tensor in op.inputs} - set(self.also_output)
        return [tensor for op in self.operators for tensor in op.outputs if tensor not in read]

    def serialize(self):
        file = ts.TosaSerializer("", targetMajor=1, targetMinor=0, targetDraft=False)
        block = file.currRegion.currBasicBlock
        for tensor in self.tensors:
            dtype = getattr(ts.DType, tensor.dtype)
            if tensor.data is None or tensor in self.inputs:
                block.addTensor(tensor.name, tensor.shape, dtype)
            else:
                file.addConst(tensor.shape, dtype, tensor.data, tensor.name)
        for op in self.operators:
            code, attributes = getattr(ts.Op, op.name), ts.TosaSerializerAttribute()
            attributes.setAttribute(code, *op.attributes)
            names = ([tensor.name for tensor in side] for side in (op.inputs, op.outputs))
            block.addOperator(code, *names, attributes)
        for tensor in self.inputs:
            block.addInput(tensor.name)
        for tensor in self.outputs:
            block.addOutput(tensor.name)
        return bytes(file.serialize())

    def __str__(self):
        def show(tensor):
            small = tensor.data is not None and tensor.data.size <= 12
            return f"{tensor.name}:{tensor.dtype}{tensor.shape}" + (
                f"={tensor.data.tolist()}" if small else ""
            )

        return "\n".join(
            f"{' '.join(map(show, op.outputs))} = {op.name} {' '.join(map(show, op.inputs))} "
            f"{op.attributes}"
            for op in self.operators
        )
