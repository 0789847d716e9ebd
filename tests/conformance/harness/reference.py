"""The TOSA reference model, on one partition or as the delegate of a whole program."""

from pathlib import Path

import numpy as np
import tosa_reference_model
from tosa.DType import DType
from tosa.Op import Op
from tosa.TosaGraph import TosaGraph

from harness import stock
from harness.isolation import isolated

NUMPY_TYPES = {
    DType.BOOL: np.bool_,
    DType.INT8: np.int8,
    DType.INT16: np.int16,
    DType.INT32: np.int32,
    DType.INT48: np.int64,
    DType.FP16: np.float16,
    DType.FP32: np.float32,
}


def signature(tosa):
    """The (dtype, shape) of each input and of each output of a serialized graph."""
    block = TosaGraph.GetRootAs(tosa).Regions(0).Blocks(0)
    tensors = {tensor.Name(): tensor for tensor in map(block.Tensors, range(block.TensorsLength()))}

    def describe(name):
        tensor = tensors[name]
        return NUMPY_TYPES[tensor.Type()], tuple(map(tensor.Shape, range(tensor.ShapeLength())))

    inputs = [describe(block.Inputs(index)) for index in range(block.InputsLength())]
    outputs = [describe(block.Outputs(index)) for index in range(block.OutputsLength())]
    return inputs, outputs


def operators(path):
    """The names of the operators in a TOSA file, in order."""
    names = {code: name for name, code in vars(Op).items() if name.isupper()}
    block = TosaGraph.GetRootAs(Path(path).read_bytes()).Regions(0).Blocks(0)
    return [names[block.Operators(index).Op()] for index in range(block.OperatorsLength())]


def _reinterpret(arrays, types):
    """Delegates exchange bytes with the program, whatever either side calls them."""
    return [
        np.frombuffer(array.tobytes(), dtype).reshape(shape).copy()
        for array, (dtype, shape) in zip(arrays, types, strict=True)
    ]


def _evaluate(tosa, inputs):
    input_types, output_types = signature(tosa)
    outputs, status = tosa_reference_model.run(
        tosa, _reinterpret(inputs, input_types), tosa_level="EIGHTK"
    )
    if status != tosa_reference_model.GraphStatus.TOSA_VALID:
        raise AssertionError(f"the TOSA reference model says {status.name}")
    return _reinterpret(outputs, output_types)


def run_partition(tosa, inputs):
    """Validates a TOSA graph, given as a path or as bytes, and returns its outputs."""
    data = tosa if isinstance(tosa, bytes) else Path(tosa).read_bytes()
    return isolated("the TOSA reference model", _evaluate, data, inputs)


def run_program(path, calls):
    """Runs a program of TOSABackend delegates and CPU kernels with no code of Wick's.

    The stock runtime runs the kernels, in the program's own memory plan, and the reference model
    runs the delegates. Arguments and result are those of stock.run.
    """
    stock.runtime()
    program = _OpenedProgram(path)
    return isolated("the TOSA reference model under the stock runtime", program.run, calls)


class _OpenedProgram:
    """A program whose delegate calls are cut out.

    No backend can be registered with the stock runtime from Python. So each call becomes copies
    of its inputs to new outputs of the program, and copies from new inputs to its results. Running
    that once for each delegate, with one more of them answered each time, runs the original.
    """

    def __init__(self, path):
        from executorch.exir import schema
        from executorch.exir._serialize._program import serialize_pte_binary

        file = stock.deserialize(path)
        blobs = stock.delegate_blobs(file.program)
        self.schema, self.plan = schema, file.program.execution_plan[0]
        self.stateful = bool(file.mutable_data)
        self.output_count = len(self.plan.outputs)
        self.graphs, self.blanks = [], []
        self.plan.operators.append(schema.Operator("aten::copy_", ""))
        self.false = self._add_value(schema.Bool(False))

        chain, opened, starts = self.plan.chains[0], [], []
        for instruction in chain.instructions:
            starts.append(len(opened))
            call = instruction.instr_args
            if isinstance(call, schema.DelegateCall):
                opened += self._open(call, blobs[call.delegate_index])
            else:
                opened.append(instruction)
        starts.append(len(opened))
        for call in (instruction.instr_args for instruction in opened):
            if isinstance(call, schema.JumpFalseCall):
                call.destination_instruction = starts[call.destination_instruction]
        chain.instructions, chain.stacktrace = opened, None
        self.plan.delegates, file.program.backend_delegate_data = [], []
        self.data = bytes(serialize_pte_binary(file))

    def _add_value(self, value):
        self.plan.values.append(self.schema.EValue(value))
        return len(self.plan.values) - 1

    def _add_tensor_like(self, index):
        """A tensor of the same type in memory of its own, and zeros for it."""
        from dataclasses import replace

        import torch
        from executorch.exir.tensor import get_scalar_type

        tensor, sizes = self.plan.values[index].val, self.plan.non_const_buffer_sizes
        zeros = torch.zeros(tensor.sizes, dtype=get_scalar_type(tensor.scalar_type)).numpy()
        sizes += [0] * (2 - len(sizes))
        offset = -(-sizes[1] // 16) * 16
        sizes[1] = offset + zeros.nbytes
        place = self.schema.AllocationDetails(1, offset, 0)
        copy = replace(tensor, data_buffer_idx=0, allocation_info=place, extra_tensor_info=None)
        return self._add_value(copy), zeros

    def _copy(self, to, source):
        arguments = [to, source, self.false, to]
        return self.schema.Instruction(
            self.schema.KernelCall(len(self.plan.operators) - 1, arguments)
        )

    def _open(self, call, tosa):
        input_count = len(signature(tosa)[0])
        taps = slice(len(self.plan.outputs), len(self.plan.outputs) + input_count)
        answers = slice(len(self.blanks), len(self.blanks) + len(call.args) - input_count)
        self.graphs.append((tosa, taps, answers))
        copies = []
        for position, argument in enumerate(call.args):
            twin, zeros = self._add_tensor_like(argument)
            if position < input_count:
                self.plan.outputs.append(twin)
                copies.append(self._copy(twin, argument))
            else:
                self.plan.inputs.append(twin)
                self.blanks.append(zeros)
                copies.append(self._copy(argument, twin))
        return copies

    def run(self, calls):
        history, results = [], []
        for call in calls:
            known = list(self.blanks)
            for tosa, taps, answers in self.graphs:
                outputs = stock.execute(self.data, [*history, call + known])[-1]
                types = [(blank.dtype, blank.shape) for blank in known[answers]]
                known[answers] = _reinterpret(_evaluate(tosa, outputs[taps]), types)
            outputs = stock.execute(self.data, [*history, call + known])[-1]
            results.append(outputs[: self.output_count])
            if self.stateful:
                history.append(call + known)
        return results
