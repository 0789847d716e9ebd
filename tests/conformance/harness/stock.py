"""Stock ExecuTorch: its deserializer and its runtime."""

from functools import cache
from pathlib import Path

from harness.isolation import isolated

BORDER_OPERATORS = {
    "quantized_decomposed::quantize_per_tensor.out",
    "quantized_decomposed::dequantize_per_tensor.out",
}


def deserialize(path):
    """ExecuTorch's PTEFile: `.program` (executorch.exir.schema) and `.mutable_data`."""
    from executorch.exir._serialize._program import deserialize_pte_binary

    return deserialize_pte_binary(Path(path).read_bytes())


def instructions(path):
    """What a program calls, in order: "aten::add.out", "aten::copy_", "EthosUBackend", ..."""
    plan = deserialize(path).program.execution_plan[0]
    names = []
    for instruction in plan.chains[0].instructions:
        call = instruction.instr_args
        if hasattr(call, "op_index"):
            operator = plan.operators[call.op_index]
            names.append(f"{operator.name}.{operator.overload}".rstrip("."))
        elif hasattr(call, "delegate_index"):
            names.append(plan.delegates[call.delegate_index].id)
    return names


def delegate_blobs(program):
    """The bytes of each delegate of a deserialized program."""
    delegates = program.execution_plan[0].delegates
    return [bytes(program.backend_delegate_data[each.processed.index].data) for each in delegates]


@cache
def runtime():
    """The runtime, with the quantized kernels registered."""
    from executorch.runtime import Runtime

    __import__("executorch.kernels.quantized")
    return Runtime.get()


def execute(data, calls):
    """Loads a program from memory and makes the calls, in this process."""
    import torch

    program = runtime().load_program(data)
    method = program.load_method("forward")
    results = []
    for call in calls:
        inputs = [torch.from_numpy(array.copy()) for array in call]
        results.append([output.numpy().copy() for output in method.execute(inputs)])
    return results


def run(path, calls):
    """The outputs of consecutive calls of a .pte, each a list of arrays as its inputs are."""
    runtime()
    return isolated("the stock runtime", execute, Path(path).read_bytes(), calls)
