"""ONNX models in float, against the onnx package's node cases and ONNX Runtime."""

import ctypes

import onnx_models  # noqa: F401 (finds the packages below)

# isort: split
import json

import numpy as np
import onnx
import pytest
import wick as binding
from harness import checks
from harness.cli import U55, U85, capped, compile_model, wick
from harness.metrics import assert_close, assert_sqnr
from harness.paths import shared
from onnx_models import cases, exports, sweeps, table
from onnx_models.files import normal, parse, prepare, random_calls, session
from onnx_models.graphs import GRAPHS, SEEDS, ints

M55 = "cortex-m55"


def check_float(model, folder, *options):
    program = compile_model(model, "cpu", folder, *options)
    assert_close(model.expected, program.run(model.input), "wick run against ONNX Runtime")
    return program


def refusal(model, folder, *options, status=1):
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "m.onnx")
    arguments = folder / "m.onnx", "--target", "cpu", "-o", folder / "m.pte", *options
    return " ".join(wick("compile", *arguments, status=status).stderr.split())


def test_node_cases(tmp_path, thorough):
    """No case gives a wrong result, and the page says which are refused."""
    if thorough:
        assert table.section(tmp_path) in table.PAGE.read_text(), "run `make onnx-table`"
        return
    always = table.always_passing()
    assert len(always) > 100
    for operator, group in cases.by_operator().items():
        refused = table.outcomes(group[:: 1 + len(group) // 4], tmp_path)
        assert operator not in always or not any(refused), operator


@pytest.mark.parametrize("name", [name for name in GRAPHS if name != "integers"])
def test_graph(name, tmp_path):
    check_float(prepare(GRAPHS[name], tmp_path), tmp_path)


@pytest.mark.parametrize("name", ["slice_assignment", "lstm_peepholes", "gru", "layers"])
def test_graph_on_the_npu(name, tmp_path):
    model = prepare(GRAPHS[name], tmp_path)
    program = compile_model(model, U55, tmp_path)
    assert_sqnr(model.expected, program.run(model.input), "against ONNX Runtime", checks.MIN_SQNR)
    assert [each["op"] for each in program.cpu_ops if each["node"] != "z"] == []


def test_the_seeds_are_those_graphs():
    found = {path.stem: onnx.load(path) for path in SEEDS.iterdir()}
    assert found == GRAPHS, "run `make onnx-table`"


SHAPES = (1, 4, 9), (2, 4, 7, 6), (1, 4, 6, 5, 7)


@pytest.mark.parametrize("family", [sweeps.conv, sweeps.conv_transpose, sweeps.pool, sweeps.resize])
def test_attributes(family, tmp_path, thorough):
    for shape in SHAPES[: 2 if family is sweeps.conv_transpose else 3]:
        for seed in range(20 if thorough else 1):
            check_float(prepare(sweeps.sweep(family, shape, 60, seed), tmp_path), tmp_path)


# Shapes


DYNAMIC = """g (float[batch,4,width] x, float[batch,1,1] gain) => (y) {
    scaled = Mul (x, gain)
    y = Reshape (scaled, pairs)
}"""


def test_a_symbol_that_one_input_fixes_holds_for_the_others(tmp_path):
    model = prepare(parse(DYNAMIC, pairs=ints(0, -1, 8)), tmp_path, x=(2, 4, 6), gain=(2, 1, 1))
    program = check_float(model, tmp_path, "--input-shape", "x=2x4x6")
    report = wick("compare", model.path, program.path, "--input", model.input, "--json").stdout
    assert json.loads(report)["outputs"][0]["name"] == "output_0"


@pytest.mark.parametrize(
    "shape, status, parts",
    [
        (None, 1, ["'x' is {batch}x4x{width}", "--input-shape x=1x4x1 --input-shape gain=1x1x1"]),
        ("x=1x5x6", 2, ["axis 1", "fixed at 4"]),
        ("x=1x4", 2, ["3 axes"]),
        ("z=1x4x6", 2, ["'x', 'gain'"]),
        ("x=1x4x3", 1, ["f32<1x4x3> cannot be reshaped", "y = Reshape(scaled, pairs)"]),
    ],
)
def test_wrong_shapes(shape, status, parts, tmp_path):
    options = ["--input-shape", shape] if shape else []
    message = refusal(parse(DYNAMIC, pairs=ints(0, -1, 8)), tmp_path, *options, status=status)
    assert all(part in message for part in parts), message


# Files


def with_external_data(folder):
    model = prepare(GRAPHS["layers"], folder)
    onnx.save(
        onnx.load(model.path),
        model.path,
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=0,
    )
    return model


def test_external_data_gives_the_same_program(tmp_path):
    inside = compile_model(prepare(GRAPHS["layers"], tmp_path / "a"), "cpu", tmp_path)
    outside = compile_model(with_external_data(tmp_path / "b"), "cpu", tmp_path)
    assert (tmp_path / "b/weights.bin").stat().st_size > 200
    assert inside.path.read_bytes() == outside.path.read_bytes()


def test_external_data_may_be_in_memory(tmp_path):
    model = with_external_data(tmp_path)
    session, compiled = binding._session.Session(), binding._abi.Compiled()
    path = session.add_file("a/m.onnx", model.path.read_bytes())
    options = binding._abi.CompileOptions(binding._abi.CompileSpec(b"cpu"))
    with pytest.raises(binding.FileError, match="no such file"):
        session.call("wick_compile", session.handle, path, options, compiled)
    session.add_file("a/weights.bin", (tmp_path / "weights.bin").read_bytes())
    session.call("wick_compile", session.handle, path, options, compiled)
    program = ctypes.string_at(compiled.program, compiled.program_size)
    assert program == binding.compile(model.path, "cpu").program


def test_external_data_must_be_whole_and_beside_the_model(tmp_path):
    folder = tmp_path / "model"
    model, data = (
        onnx.load(with_external_data(folder).path, load_external_data=False),
        "weights.bin",
    )
    whole = (folder / data).read_bytes()
    (folder / data).write_bytes(whole[:-1])
    assert "lies past the end" in refusal(model, folder)
    (folder / data).unlink()
    assert "no such file" in refusal(model, folder)

    (tmp_path / data).write_bytes(whole)
    (folder / data).symlink_to(tmp_path / data)
    for location in data, f"../{data}", str(tmp_path / data):
        model.graph.initializer[0].external_data[0].value = location
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        assert "outside the model's folder" in refusal(None, folder)


def test_nodes_may_be_in_any_order_and_unread(tmp_path):
    model = prepare(GRAPHS["layers"], tmp_path)
    edited = onnx.load(model.path)
    edited.graph.node.append(onnx.helper.make_node("Unknown", ["a"], ["unread"]))
    edited.graph.node.reverse()
    onnx.save(edited, model.path)
    check_float(model, tmp_path)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_integers_are_pooled_over_their_own_lowest_value(dtype, tmp_path):
    pool = "MaxPool <kernel_shape = [3, 3], pads = [2, 2, 2, 2]> (x)"
    model = parse(f"g ({dtype}[1,1,4,4] x) => ({dtype}[1,1,6,6] y) {{ y = {pool} }}")
    x = (np.iinfo(dtype).min + np.arange(16)).astype(dtype).reshape(1, 1, 4, 4)
    y = binding.load(binding.compile(model, target="cpu")).forward(x)
    np.testing.assert_array_equal(y, session(model.SerializeToString()).run(None, {"x": x})[0])


def test_half_floats_are_widened(tmp_path):
    text = "g (float16[2,3] x) => (float16[2,3] y) { y = MatMul (x, w) }"
    x, w = normal(2, 3), normal(3, 3).astype(np.float16)
    with pytest.warns(binding.WickWarning, match="'x' is float16"):
        compiled = binding.compile(parse(text, w=w), target="cpu")
    assert_close([x @ w.astype(np.float32)], [binding.load(compiled).forward(x)], "float16")


@pytest.mark.parametrize(
    "body, parts",
    [
        (
            "a = Det (x) y = com.microsoft.Foo (a)",
            ["Det is not", "nor is com.microsoft.Foo", "a = "],
        ),
        ("y = Relu <odd = 1> (x)", ["attribute 'odd'", "y = Relu(x)"]),
        ("y = Softmax <axis = 1.0> (x)", ["'axis' has the wrong type"]),
        ("y = Softmax <axis = 2> (x)", ["no axis 2", "y = Softmax(x)"]),
        ("s = Cast <to = 7> (x) y = Reshape (x, s)", ["'s' depends on the model's inputs"]),
        ("y = Add (x, lost)", ["'lost'"]),
        ("a = Neg (y) y = Neg (a)", ["depends on itself"]),
        ("y = Neg (x) y = Abs (x)", ["'y' is defined twice"]),
    ],
)
def test_errors_name_the_operator_and_its_tensor(body, parts, tmp_path):
    message = refusal(parse(f"g (float[2,2] x) => (y) {{ {body} }}"), tmp_path)
    assert all(part in message for part in parts), message


def test_opsets(tmp_path):
    text = "g (float[2] x) => (y) { y = Relu (x) }"
    cut = parse(text)
    del cut.opset_import[0]
    assert "names no opset" in refusal(cut, tmp_path)
    assert "version_converter" in refusal(parse(text, opset=6), tmp_path)
    assert "the newest that Wick knows" in refusal(parse(text, opset=99), tmp_path, status=0)
    assert "warning" not in refusal(parse(text, onnx.defs.onnx_opset_version()), tmp_path, status=0)


def nested(depth):
    body = "y = Neg (x)"
    for _ in range(depth):
        body = (
            f"y = If (c) <then_branch = t () => (y) {{ {body} }}, else_branch = e () => (x) {{}}>"
        )
    return body


LOOP = "y = Loop (n, c, x) <body = b (i, go, h) => (go, next) { next = Neg (h) }>"
RECURSIVE = (
    'y = local.F (x) } <domain: "local", opset_import: ["" : 17]> F (x) => (y) { y = local.F (x)'
)


@pytest.mark.parametrize(
    "body, part",
    [
        ("y = ConstantOfShape (huge)", "limit of 1 GiB"),
        ("y = Expand (x, wide)", "2^31 - 1 elements"),
        (LOOP, "limit of 300000 steps"),
        ("s = Expand (x, long) y = RNN (s, w, w)", "more than 8192 steps"),
        ("y = MelWeightMatrix (many, minus, many, hertz, hertz)", "do not fit together"),
        (nested(17), "limit of 16 levels"),
        (RECURSIVE, "limit of 16 levels"),
    ],
    ids=["constant", "tensor", "loop", "steps", "bands", "nesting", "recursion"],
)
def test_limits_are_refused_quickly(body, part, tmp_path):
    weights = {"huge": ints(20000, 20000), "wide": ints(1 << 30, 2, 2), "n": np.int64(1 << 60)}
    weights |= {"long": ints(9000, 1, 2), "w": normal(1, 2, 2)}
    weights |= {"many": np.int64(2**31 - 1), "minus": np.int64(-2), "hertz": np.float32(1)}
    model = parse(f"g (float[2] x) => (y) {{ {body} }}", c=np.True_, **weights)
    onnx.save(model, path := tmp_path / "m.onnx")
    process = capped("compile", path, "--target", "cpu", "-o", tmp_path / "m.pte", mebibytes=1024)
    assert process.returncode == 1 and part in " ".join(process.stderr.split()), process.stderr


# The other commands


def test_inspect(tmp_path):
    onnx.save(parse(DYNAMIC, pairs=ints(0, -1, 8)), path := tmp_path / "m.onnx")
    assert "f32<{batch}x4x{width}>" in wick("inspect", path).stdout
    described = binding.inspect(path)
    assert (described["format"], described["opset"]) == ("onnx", 17)
    assert described["inputs"][0] == {"name": "x", "dtype": "f32", "shape": [None, 4, None]}
    assert described["operators"] == {"Mul": 1, "Reshape": 1}


def test_python_takes_a_path_bytes_or_a_model(tmp_path):
    model = prepare(GRAPHS["layers"], tmp_path)
    program = compile_model(model, "tosa-int", tmp_path)
    for form in model.path, model.path.read_bytes(), GRAPHS["layers"]:
        compiled = binding.compile(form, target="tosa-int", calibration=model.calibration)
        assert bytes(compiled) == program.path.read_bytes()
    report = binding.compare(GRAPHS["layers"], compiled, model.input).report
    assert {"avg_pool", "QuickGelu"} <= {layer["op"] for layer in report["layers"]}


def test_a_tflite_has_the_models_own_names(tmp_path):
    model, path = prepare(GRAPHS["functions"], tmp_path), tmp_path / "m.tflite"
    wick("compile", model.path, "--target", U55, "--calibration", model.calibration, "-o", path)
    from ai_edge_litert import schema_py_generated as schema

    (graph,) = schema.ModelT.InitFromPackedBuf(path.read_bytes()).subgraphs
    assert [graph.tensors[i].name for i in (*graph.inputs, *graph.outputs)] == [b"x", b"y"]


def test_odd_names_reach_a_bundle_as_text(tmp_path):
    odd = parse("g (float[1,4] x) => (y) { y = Relu (x) }")
    odd.graph.input[0].name = odd.graph.node[0].input[0] = "serving/in*/:0"
    program = check_float(prepare(odd, tmp_path), tmp_path)
    wick("bundle", program.path, "-o", tmp_path / "bundle")
    assert "in*/" not in (tmp_path / "bundle/model.h").read_text()


# Real models


def public_model(name, folder):
    path = shared(f"public/{name}.onnx")
    calls = random_calls(path, 12)
    if name == "yunet_s_320_320":
        from sklearn.datasets import load_sample_images

        photographs = np.float32(load_sample_images().images).transpose(0, 3, 1, 2)
        crops = [photographs[[i % 2], :, 9 * i :, 25 * i :][..., :320, :320] for i in range(12)]
        calls = [{"input": crop} for crop in crops]
    if name == "gtcrn_simple":  # its last outputs are the next call's last inputs
        runtime, caches = session(path), list(calls[0])[1:]
        state = [0 * calls[0][cache] for cache in caches]
        for call in calls:
            call.update(zip(caches, state, strict=True))
            state = runtime.run(None, call)[1:]
    return prepare(path, folder, calls[1::4], calls)


@pytest.mark.parametrize("name", ["mnist", "yunet_s_320_320", "gtcrn_simple"])
def test_public_model(name, tmp_path, thorough):
    model = public_model(name, tmp_path)
    check_float(model, tmp_path)
    options = ["--effort", "fast", *(["--quant", "a16w8"] if "gtcrn" in name else [])]
    for target in (U55, U85, M55) if thorough or name == "mnist" else ():
        program = compile_model(model, target, tmp_path, *options)
        checks.assert_none_on_cpu(program.cpu_ops)
        # Where there is no face, these scores are all but zero.
        judged = [
            i for i in range(len(model.expected)) if "yunet" not in name or i not in (3, 4, 5)
        ]
        expected, outputs = (
            [each[i] for i in judged] for each in (model.expected, program.run(model.input))
        )
        assert_sqnr(expected, outputs, "against ONNX Runtime", checks.MIN_SQNR)


def pytest_generate_tests(metafunc):
    if "exporter" in metafunc.fixturenames:
        every = [(name, each) for name in exports.NETWORKS for each in exports.EXPORTERS]
        some = [("conformer", "torchscript"), ("lstm", "torchscript"), ("unet", "dynamo")]
        metafunc.parametrize("name, exporter", every if metafunc.config.option.thorough else some)


def test_exported_network(name, exporter, tmp_path, thorough):
    from test_networks import MIN_SQNR, NO_FIXED_SQNR

    model, options = exports.exported(name, exporter), []
    with np.load(model.input) as data:
        for port in data.files:
            options += ["--input-shape", f"{port}={'x'.join(map(str, data[port].shape[1:]))}"]
    check_float(model, tmp_path, *options)
    for target in (M55, U55, U85) if thorough else (U85,):
        program = compile_model(model, target, tmp_path, "--effort", "fast", *options)
        outputs = program.run(model.input)
        if name not in (*NO_FIXED_SQNR, "mobilenet_v2", "dinov2_small"):
            assert_sqnr(model.expected, outputs, "against ONNX Runtime", MIN_SQNR)
    checks.assert_none_on_cpu(each for each in program.cpu_ops if not checks.is_int64_cast(each))
