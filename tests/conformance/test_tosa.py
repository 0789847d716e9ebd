"""Wick's TOSA reader, writer, verifier and executor against Arm's own tools, on random graphs.

`--seeds 0:1000` tries more graphs, and `--seeds 7` repeats one.
"""

import json
import re
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import tosa_reference_model
import tosa_serializer as ts
from harness import paths
from harness.isolation import isolated
from tosa_graphs import operators
from tosa_graphs.graph import STORAGE, Graph
from tosa_graphs.operators import CHAINS, OPERATORS

RUN_TOSA = paths.WICK.with_name("run_tosa")
ARM_TOOLS = Path(ts.__file__).parents[1] / "bin"
SCHEMA = ARM_TOOLS / "tosa.fbs"
MAKERS = OPERATORS | CHAINS


@pytest.fixture
def seeds(request):
    first, _, end = request.config.getoption("--seeds").partition(":")
    return range(int(first), int(end or int(first) + 1))


def make_graph(name, seed):
    graph = Graph(np.random.default_rng([zlib.crc32(name.encode()), seed]))
    MAKERS[name](graph)
    return graph


def run_wick(graph, folder):
    """Returns the outputs and the graph as Wick writes it, or None and the error message."""
    (folder / "graph.tosa").write_bytes(graph.serialize())
    done = subprocess.run(
        [RUN_TOSA, folder / "graph.tosa", folder / "copy.tosa"],
        input=b"".join(tensor.data.tobytes() for tensor in graph.inputs),
        capture_output=True,
    )
    if done.returncode != 0:
        message = done.stderr.decode()
        assert done.returncode == 1 and message.startswith("error: "), f"{message}\n{graph}"
        return None, message
    return done.stdout, (folder / "copy.tosa").read_bytes()


def reference_program_output(graph, tosa):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "graph.tosa").write_bytes(tosa)
        for tensor in graph.inputs:
            np.save(folder / tensor.name, tensor.data)
        command = [ARM_TOOLS / "tosa_reference_model", "--tosa_file=graph.tosa"]
        command += [f"--operator_fbs={SCHEMA}", "--tosa_level=EIGHTK", "--output_dir=."]
        for side, tensors in (("ifm", graph.inputs), ("ofm", graph.outputs)):
            command += [f"--{side}_name=" + ",".join(tensor.name for tensor in tensors)]
            command += [f"--{side}_file=" + ",".join(f"{tensor.name}.npy" for tensor in tensors)]
        subprocess.run(command, cwd=folder, check=True)
        return b"".join(
            np.load(folder / f"{tensor.name}.npy").astype(STORAGE[tensor.dtype]).tobytes()
            for tensor in graph.outputs
        )


def reference_output(graph, tosa):
    """The model's Python binding is quicker than its program, but passes no int48 in or out."""
    if any(tensor.dtype == "INT48" for tensor in graph.inputs + graph.outputs):
        return reference_program_output(graph, tosa)
    inputs = [tensor.data.copy() for tensor in graph.inputs]
    outputs, status = tosa_reference_model.run(tosa, inputs, tosa_level="EIGHTK")
    assert status == tosa_reference_model.GraphStatus.TOSA_VALID, f"{status.name}\n{graph}"
    return b"".join(output.tobytes() for output in outputs)


def assert_same_outputs(graph, actual, expected, context):
    assert len(actual) == len(expected), context
    offset = 0
    for tensor in graph.outputs:
        count = int(np.prod(tensor.shape))
        ours, theirs = (
            np.frombuffer(data, STORAGE[tensor.dtype], count, offset) for data in (actual, expected)
        )
        offset += ours.nbytes
        if tensor.dtype == "FP32":
            # Sums are taken in another order, so an error is relative to the largest of them.
            sums = re.search("CONV|MATMUL|FFT|SUM|AVG|RESIZE", graph.operators[-1].name)
            margin = 1e-5 * max(np.abs(theirs).max(), 1) if sums else 1e-7
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=margin, err_msg=context)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=context)


def test_every_operator_has_a_maker():
    table = (paths.ROOT / "src/formats/tosa/operators.def").read_text()
    names = set(re.findall(r"^OPERATOR\((\w+)", table, re.MULTILINE))
    assert names == {*OPERATORS, "CONST_SHAPE"}


@pytest.mark.parametrize("name", MAKERS)
def test_equals_the_reference_model(name, seeds, tmp_path):
    """The reference model runs both the original and the file that Wick wrote from it."""

    def check():
        for seed in seeds:
            graph = make_graph(name, seed)
            context = f"seed {seed}\n{graph}"
            expected = reference_output(graph, graph.serialize())
            actual, copy = run_wick(graph, tmp_path)
            assert actual is not None, f"{copy}{context}"
            assert_same_outputs(graph, actual, expected, context)
            assert reference_output(graph, copy) == expected, context

    isolated(name, check)


def spoil(graph):
    """Changes one shape, type, attribute or small operand, which most often breaks a rule."""
    op = graph.pick(*graph.operators)
    tensor = graph.pick(*op.inputs, *op.outputs)
    step = graph.pick(-2, -1, 1, 2)
    numeric = [i for i, value in enumerate(op.attributes) if isinstance(value, int | list)]
    if numeric and op.name != "CLAMP" and graph.chance(0.4):
        slot = graph.pick(*numeric)
        value = op.attributes[slot]
        if isinstance(value, list):
            value[graph.between(0, len(value) - 1)] += step
        else:
            op.attributes[slot] = not value if isinstance(value, bool) else value + step
    elif tensor.data is not None and 0 < tensor.data.size <= 12 and tensor.dtype != "BOOL":
        tensor.data.flat[graph.between(0, tensor.data.size - 1)] = step
    elif tensor.dtype != "SHAPE":
        if graph.chance(0.3):
            tensor.dtype = graph.pick(*operators.EVERY)
        elif tensor.shape and graph.chance(0.8):
            tensor.shape[graph.between(0, len(tensor.shape) - 1)] = graph.between(1, 6)
        else:
            tensor.shape.append(1)
        if tensor.data is not None:
            tensor.data = graph.random(tensor.dtype, tensor.shape)


@pytest.mark.parametrize("name", OPERATORS)
def test_runs_nothing_that_the_reference_model_refuses(name, seeds, tmp_path):
    def check():
        for seed in seeds:
            graph = make_graph(name, seed)
            spoil(graph)
            actual, _ = run_wick(graph, tmp_path)
            if actual is not None:
                expected = reference_output(graph, graph.serialize())
                assert_same_outputs(graph, actual, expected, f"seed {seed}\n{graph}")

    isolated(name, check)


def as_json(tosa, folder):
    """What flatc reads in a file, in an order of our choosing."""
    (folder / "shown.tosa").write_bytes(tosa)
    options = ["--json", "--strict-json", "--defaults-json", "-o", folder]
    subprocess.run(["flatc", *options, SCHEMA, "--", folder / "shown.tosa"], check=True)
    document = json.loads((folder / "shown.json").read_text())
    (region,) = document["regions"]
    (block,) = region["blocks"]
    fields = ("op", "attribute_type", "attribute", "inputs")
    return {
        "version": document["version"],
        "ports": (block["inputs"], block["outputs"]),
        "operators": {op["outputs"][0]: [op[key] for key in fields] for op in block["operators"]},
        "tensors": {
            tensor["name"]: [tensor.get(key) or None for key in ("shape", "rank", "type", "data")]
            for tensor in block["tensors"] + block["shapes"]
        },
    }


def test_flatc_reads_the_same_as_from_arms_serializer(tmp_path):
    graph = Graph(np.random.default_rng(0))
    for maker in MAKERS.values():
        maker(graph)
    outputs, copy = run_wick(graph, tmp_path)
    assert outputs is not None, copy
    assert as_json(copy, tmp_path) == as_json(graph.serialize(), tmp_path)


def test_vela_compiles_the_same_as_from_arms_serializer(tmp_path):
    graph = Graph(np.random.default_rng(0))
    for dtype, weight_type, sum_type in operators.CONVOLUTION_TYPES[:3]:
        x = graph.input(dtype, [1, 8, 8, 3])
        weights = graph.constant(weight_type, [5, 3, 3, 3])
        bias = graph.constant(sum_type, [5], -1000, 1000)
        inputs = [x, weights, bias, graph.zero_point(dtype), graph.constant_of(weight_type, [0])]
        attributes = [1, 1, 1, 1], [1, 1], [1, 1], False, getattr(ts.DType, sum_type)
        x = graph.add("CONV2D", inputs, sum_type, [1, 8, 8, 5], *attributes)
        x = operators.clamp(graph, operators.add_rescale(graph, x, dtype, -9, True))
        operators.reshape(graph, x, [8, 40])
    outputs, message = run_wick(graph, tmp_path)
    assert outputs is not None, message

    def compile_with_vela(stem):
        options = ["--accelerator-config=ethos-u85-256", "--output-format=raw"]
        command = [paths.VELA, *options, f"--output-dir={tmp_path}", tmp_path / f"{stem}.tosa"]
        subprocess.run(command, check=True)
        result = np.load(tmp_path / f"{stem}_vela.npz")
        return result["cmd_data"].tobytes(), result["weight_data"].tobytes()

    assert compile_with_vela("copy") == compile_with_vela("graph")
