"""Compiling a .tflite, judged by TFLite Micro."""

import json
import re
import shutil

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness.cli import U55, U85, capped, wick
from harness.metrics import sqnr
from harness.paths import CACHE, ROOT, shared
from npu.tflite import quantized_samples
from npu.vela import Setup, compile_with_vela
from tflite_models import cases, mixed, samples
from tflite_models.cases import CASES
from tflite_models.graph import Graph
from tflite_models.oracles import assert_within, compiled, entry_of, expected_of, save_calls

# Those that the NPUs try without --thorough.
ON_NPUS = re.compile(
    r"(conv|depthwise|dense|add|average_pool_2d|tanh|softmax|transposed)-(i8|i16|u8)"
    r"|(lstm_clipped|svdf|streaming|if_with_state|prelu|mean_of_pixels)-i8"
)


def targets_for(case, thorough):
    if case.kind == "f32":
        return ["cpu", *["tosa-fp"] * thorough]
    return [
        "tosa-int",
        *[U55, U85, "cortex-m55"] * (thorough or bool(ON_NPUS.fullmatch(str(case)))),
    ]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_operator_gives_what_tflite_gives(case, thorough, tmp_path):
    graph = case.graph()
    model, calls = graph.save(tmp_path / "model.tflite"), graph.calls(6)
    expected = expected_of(model, calls, case.oracle)
    data = save_calls(tmp_path / "calls.npz", model, calls)
    for target in targets_for(case, thorough):
        assert_within(expected, compiled(model, target, tmp_path).run(data, "--raw"), case.steps)


def test_a_first_channel_without_a_scale_leaves_the_others_exact(tmp_path):
    graph = Graph("i8")
    graph.output(cases.conv(graph))
    for index in graph.table.operators[0].inputs[1:]:
        graph.table.tensors[index].quantization.scale[0] = 0
    model, calls = graph.save(tmp_path / "model.tflite"), graph.calls(6)
    data = save_calls(tmp_path / "calls.npz", model, calls)
    assert_within(expected_of(model, calls), compiled(model, "tosa-int", tmp_path).run(data), 0)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_network_keeps_every_bit(seed, thorough, tmp_path):
    graph = mixed.network(seed)
    model, calls = graph.save(tmp_path / "model.tflite"), graph.calls(3)
    expected, data = expected_of(model, calls), save_calls(tmp_path / "calls.npz", model, calls)
    for target in ["tosa-int", *[U55, U85, "cortex-m55"] * thorough]:
        assert_within(expected, compiled(model, target, tmp_path).run(data), 0)


def test_every_operator_that_is_read_has_a_case():
    sources = (ROOT / "src/compiler/import/tflite").glob("*.c")
    read = {
        name for file in sources for name in re.findall(r"\{WICK_TFLITE_OP_(\w+)", file.read_text())
    }
    assert read == {name for case in CASES for name in case.graph().operators()}


def test_the_manual_lists_every_operator():
    page = (ROOT / "docs/reference/tflite.md").read_text()
    listed = set(
        re.findall(r"`([A-Z][A-Z0-9_]+)`", page.split("## Operators")[1].split("\n## ")[0])
    )
    assert listed == {name for case in CASES for name in case.graph().operators()}


def test_the_fuzzers_samples_are_those_of_their_cases(tmp_path):
    samples.write(tmp_path, CASES)
    for path in samples.FOLDER.iterdir():
        assert path.read_bytes() == (tmp_path / path.name).read_bytes(), path.name
    shutil.copytree(tmp_path, CACHE / "tflite-cases", dirs_exist_ok=True)  # for a long fuzz


# Other people's models

MLPERF = [
    f"models/{name}/reference-int8"
    for name in ("autoencoder", "ds-cnn", "mobilenet-vww", "resnet8")
]
PUBLIC = [
    "dtln_noise_suppression",
    "micro_speech_quantized",
    "okay_nabu",
    "person_detect",
    "seanet_conv0_int16",
    "trained_lstm_int8",
]
QUANTIZED = MLPERF + [f"public/{name}" for name in PUBLIC]


def calls_for(model, count):
    """A model's own test samples, or else noise of several strengths."""
    if (data := model.with_name("test.npz")).exists():
        return quantized_samples(model, np.load(data)["x"][:count])
    entry = entry_of(model)
    port = entry.Tensors(entry.Inputs(0))
    limits = np.iinfo(np.int16 if port.Type() == schema.TensorType.INT16 else np.int8)
    random = np.random.default_rng(0)
    ends = random.integers(limits.min + 50, limits.max, count)
    return [[random.integers(limits.min, end, port.ShapeAsNumpy(), limits.dtype)] for end in ends]


def with_logits(model, path):
    """The operand of the last softmax or sigmoid becomes a first output, as that hides less."""
    whole = schema.ModelT.InitFromPackedBuf(model.read_bytes(), 0)
    entry, code = whole.subgraphs[0], schema.BuiltinOperator
    for operator in reversed(entry.operators):
        if whole.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode in (
            code.SOFTMAX,
            code.LOGISTIC,
        ):
            entry.outputs = [operator.inputs[0], *entry.outputs]
            break
    graph = Graph("i8")
    graph.model = whole
    return graph.save(path)


def takes_long(name, target):
    return (name, target) == ("public/trained_lstm_int8", U55)


@pytest.mark.parametrize("name", QUANTIZED)
def test_a_quantized_model_gives_tflite_micros_integers(name, thorough, tmp_path):
    source = shared(f"{name}.tflite")
    model = with_logits(source, tmp_path / "model.tflite")
    calls = calls_for(source, 40 if "okay" in name or "dtln" in name else 3)
    expected, data = expected_of(model, calls), save_calls(tmp_path / "calls.npz", model, calls)
    for target in U55, U85, "cortex-m55":
        if thorough or not takes_long(name, target):
            program = compiled(model, target, tmp_path)
            actual = program.run(data)
            assert_within(expected[:1], actual[:1], 0)
            assert_within(expected, actual, 1)
            assert program.cpu_ops == []


def npu_cycles(path):
    return json.loads(wick("profile", path, "--json").stdout)["npu"]["cycles"]


@pytest.mark.parametrize("name", QUANTIZED)
def test_the_npu_takes_no_longer_than_with_vela_alone(name, thorough, tmp_path):
    """Wick cannot time the U55's own sigmoid, which Vela's LSTM uses. Its exact one costs dtln."""
    model, allowance = shared(f"{name}.tflite"), 1.17 if "dtln" in name else 1
    setups = [Setup(U85, "Sram_Only"), *[Setup(U55)] * ("lstm" not in name and "dtln" not in name)]
    for setup in setups if thorough else setups[-1:]:
        own = npu_cycles(compiled(model, setup.accelerator, tmp_path).path)
        assert own <= allowance * npu_cycles(compile_with_vela(model, setup, tmp_path, "tflite"))


def test_a_float_model_is_calibrated(tmp_path):
    model = shared("public/pretrainedResnet.tflite")
    images = np.moveaxis(np.load(shared("models/resnet8/calibration.npz"))["x"][:32], 2, -1)
    calls = [[np.ascontiguousarray(image)] for image in images]
    expected, data = expected_of(model, calls), save_calls(tmp_path / "calls.npz", model, calls)
    assert_within(expected, compiled(model, "cpu", tmp_path).run(data), 0)
    output = tmp_path / "model.pte"
    assert "--calibration" in wick("compile", model, "--target", U55, "-o", output, status=1).stderr
    for target in U55, U85, "cortex-m55":
        program = compiled(model, target, tmp_path, "--calibration", data)
        assert sqnr(expected[0], program.run(data)[0]) > 25


def test_a_written_tflite_keeps_the_models_names_and_integers(tmp_path):
    model, written = shared("public/okay_nabu.tflite"), tmp_path / "written.tflite"
    wick("compile", model, "--target", U55, "-o", written)

    def ports(entry):
        tensors = [entry.Tensors(entry.Inputs(0)), entry.Tensors(entry.Outputs(0))]
        return [
            (t.Name(), t.Type(), list(t.ShapeAsNumpy()), q.Scale(0), q.ZeroPoint(0))
            for t in tensors
            for q in [t.Quantization()]
        ]

    assert ports(entry_of(written)) == ports(entry_of(model))


# Options and tools


def saved(name, folder):
    graph = cases.named(name).graph()
    model, calls = graph.save(folder / "model.tflite"), graph.calls(20)
    return graph, model, calls, save_calls(folder / "calls.npz", model, calls)


def test_weights_alone_keep_their_integers(tmp_path):
    graph = Graph("f32")
    x, layers = graph.input(1, 6, 6, 8), []
    for _ in range(2):
        form = np.int8, np.float32(graph.random.uniform(0.001, 0.01, 8)), 0
        layers.append(graph.values((8, 3, 3, 8), np.int8, (-90, 90)))
        weights = graph.tensor((8, 3, 3, 8), form, layers[-1])
        options = cases.window((1, 1), cases.SAME, cases.RELU)
        x = graph.op("CONV_2D", [x, weights, graph.bias(x, weights, 8)], **options)
    model, calls = graph.output(x).save(tmp_path / "model.tflite"), graph.calls(20)
    data = save_calls(tmp_path / "calls.npz", model, calls)
    program = compiled(model, "tosa-int", tmp_path, "--calibration", data, "--effort", "high")
    assert all(layer.tobytes() in program.partitions[0].read_bytes() for layer in layers)
    assert sqnr(expected_of(model, calls, "litert")[0], program.run(data)[0]) > 25


def test_other_ports_convert_to_the_models_own(tmp_path):
    graph, model, calls, data = saved("conv-i8", tmp_path)
    (expected,), (port, _) = expected_of(model, calls), graph.ranges[0]
    program = compiled(model, "tosa-int", tmp_path, "--io", "uint8", "--layout", "nchw")
    shifted = np.moveaxis(np.load(data)["t0"], -1, 2).view(np.uint8) ^ 128
    np.save(tmp_path / "bytes.npy", shifted)
    (actual,) = program.run(tmp_path / "bytes.npy", "--raw")
    assert_within([np.moveaxis(expected, -1, 2).view(np.uint8) ^ 128], [actual], 0)

    scale, zero_point = (program.report["outputs"][0][key] for key in ("scale", "zero_point"))
    real = (np.load(data)["t0"].astype(np.float32) - port.zero_point) * np.float32(port.scale)
    np.save(tmp_path / "real.npy", real)
    actual = compiled(model, "tosa-int", tmp_path, "--io", "float").run(tmp_path / "real.npy")
    assert_within([(expected.astype(np.float32) + 128 - zero_point) * np.float32(scale)], actual, 0)


def test_another_input_shape_goes_through_the_model(tmp_path):
    graph, model, _, _ = saved("conv_strided-i8", tmp_path)
    calls = [[graph.values((1, 14, 7, 3), np.int8)] for _ in range(2)]
    program = compiled(model, "tosa-int", tmp_path, "--input-shape", "1x14x7x3")
    actual = program.run(save_calls(tmp_path / "calls.npz", model, calls))
    assert_within(expected_of(model, calls, "litert"), actual, 0)


def test_compare_finds_the_classes_last(tmp_path):
    _, model, calls, data = saved("conv-i8", tmp_path)
    np.save(tmp_path / "labels.npy", expected_of(model, calls)[0].argmax(-1).reshape(-1))
    program = compiled(model, "tosa-int", tmp_path)
    arguments = "--input", data, "--labels", tmp_path / "labels.npy", "--min-sqnr", 40
    assert "100.00%" in wick("compare", model, program.path, *arguments).stdout


def test_a_float_part_stays_on_the_cpu_unless_a_table_holds_it(tmp_path):
    for name, expected in ("float_table-i8", set()), ("float_island-i8", {"DIV", "COS"}):
        program = compiled(saved(name, tmp_path)[1], "tosa-int", tmp_path)
        assert {entry["op"] for entry in program.cpu_ops} == expected


def test_a_lone_array_needs_no_awkward_name(tmp_path):
    model = shared("public/okay_nabu.tflite")
    calls = calls_for(model, 3)
    np.savez(tmp_path / "calls.npz", x=np.stack([call[0] for call in calls]))
    actual = compiled(model, "tosa-int", tmp_path).run(tmp_path / "calls.npz")
    assert_within(expected_of(model, calls), actual, 0)


def test_inspect_describes_a_model():
    described = json.loads(wick("inspect", shared("public/okay_nabu.tflite"), "--json").stdout)
    assert described["format"] == "tflite"
    assert [(port["dtype"], port["shape"]) for port in described["outputs"]] == [("u8", [1, 1])]


# Refusals


def nested(g):
    inner = g.subgraph()
    options = {"thenSubgraphIndex": inner.index, "elseSubgraphIndex": inner.index}
    for each in g, inner:
        condition = each.input(1, form=cases.BOOL)
        each.output(each.op("IF", [condition, condition], **options))


def loop_of_nothing(g):
    cases.loop(g, 2)
    g.table.operators[-1].inputs = g.table.operators[-1].outputs = None


def peepholes(g):
    cases.lstm(g, (1, 2, 3), 4)
    g.table.operators[0].inputs[9] = g.constant(4).index


def scaled_half_floats(g):
    cases.lstm(g, (1, 2, 3), 4)
    weights = g.tensor((4, 3), (np.float16, [1, 1], 0), np.ones((4, 3), np.float16))
    g.table.operators[0].inputs[1] = weights.index


def vanishing_squares(g):
    x = g.input(2, 8, form=(np.int8, 1e-30, 0))
    g.output(g.op("L2_NORMALIZATION", [x], form=(np.int8, 1 / 128, 0)))


def short_of_bytes(g):
    g.op("ADD", [g.input(9), g.tensor([9], g.form(1), np.zeros(8, np.int8))])


def huge_constants(g):
    for _ in range(3):
        g.output(g.op("FILL", [[1 << 14, 1 << 13], g.constant()], [1 << 14, 1 << 13], g.form(1)))


REFUSALS = {
    r"layer 't1' \(custom_0\): the custom operator 'SignalWindow'": lambda g: g.op(
        "SignalWindow", [g.input(9)]
    ),
    r"layer 't1' \(unique_0\): the operator UNIQUE": lambda g: g.op("UNIQUE", [g.input(9)]),
    "tensor 't0' is of type string": lambda g: g.input(9, form=("string", None, 0)),
    "tensor 't0' has a scale for each channel": lambda g: g.input(2, form=(np.int8, [1, 2], 0)),
    "tensor 't0' has a negative or infinite scale": lambda g: g.input(2, form=(np.int8, -1, 0)),
    "tensor 't0' has a zero point outside": lambda g: g.input(2, form=(np.int8, 1, 200)),
    r"\(add_0\): tensor 't1' has too few bytes": short_of_bytes,
    r"\(relu_0\): tensor 't0' has no data": lambda g: g.op("RELU", [g.tensor([9], g.form(1))]),
    r"\(relu_0\): the operator gives f32<9>, but .* 't1'": lambda g: g.op(
        "RELU", [g.input(9)], [8]
    ),
    r"\(sum_0\): computing tensor 't1', a size or an axis, at run time": lambda g: g.op(
        "SUM", [g.input(9), g.input(1, form=cases.INT32)], []
    ),
    "scale of 1e-30 have squares": vanishing_squares,
    "an LSTM with peepholes": peepholes,
    r"lstm_0\): .* do not fit together": scaled_half_floats,
    "limit of 16 levels": nested,
    "'while_0': .* do not fit together": loop_of_nothing,
    "limit of 30000 operators": lambda g: cases.lstm(g, (1, 1 << 20, 3), 4),
    "limit of 1 GiB": huge_constants,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_is_quick_and_names_its_cause(message, tmp_path):
    graph = Graph("i8")
    REFUSALS[message](graph)
    model, output = graph.save(tmp_path / "model.tflite"), tmp_path / "model.pte"
    process = capped("compile", model, "--target", "tosa-int", "-o", output, mebibytes=128)
    assert process.returncode == 1 and re.search(message, process.stderr), process.stderr
