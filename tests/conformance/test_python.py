"""The Python module, from the checkout. The command line and PyTorch give the expected results."""

import ctypes
import enum
import inspect
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import wick
from harness import cli
from harness.cli import U55
from harness.paths import ROOT, VELA, shared
from wick import _abi, _options

DIGITS = ROOT / "examples/digits"
MODEL = DIGITS / "model.pt2"
IMAGES = numpy.load(DIGITS / "test.npz")["image"].reshape(-1, 1, 1, 8, 8)[:21]
LABELS = numpy.load(DIGITS / "labels.npy")[:21]
EXPECTED = numpy.load(DIGITS / "expected.npz")["output_0"].reshape(-1, 1, 10)[:21]


def by_command(folder, model, target, files, *options):
    """The program that the command gives for a folder with these dicts of arrays."""
    (data := folder / "data").mkdir()
    for index, arrays in enumerate(files):
        numpy.savez(data / f"{index}.npz", **arrays)
    program = folder / "command.pte"
    cli.wick("compile", model, "--target", target, "--calibration", data, "-o", program, *options)
    return program.read_bytes()


def exported(forward, *example, **options):
    import torch

    module = type("Model", (torch.nn.Module,), {"forward": forward})()
    return torch.export.export(module, example, **options)


# The binding against the headers

C_SCALARS = {
    None: "void",
    ctypes.c_bool: "bool",
    ctypes.c_int: "int",
    ctypes.c_int64: "int64_t",
    ctypes.c_size_t: "size_t",
    ctypes.c_double: "double",
    ctypes.c_char_p: "char *",
    ctypes.c_void_p: "void *",
    _abi.Listener: "wick_listener *",
}
# Gives a C type as ctypes sees it: no const, enums as int, and what is opaque as void.
ERASE = """
template <class T> struct E { using type = std::conditional_t<std::is_enum_v<T>, int, T>; };
template <class T> using erased = typename E<std::remove_cv_t<T>>::type;
template <class T> struct E<T *> { using type = erased<T> *; };
template <class T, size_t n> struct E<T[n]> { using type = erased<T>[n]; };
template <class R, class... A> struct E<R(A...)> { using type = erased<R>(erased<A>...); };
template <> struct E<wick_session> { using type = void; };
template <> struct E<wick_program> { using type = void; };
template <> struct E<wick_datum> { using type = void; };
template <> struct E<uint8_t> { using type = void; };
#define SAME(actual, ...) \\
  static_assert(std::is_same_v<erased<decltype(actual)>, erased<__VA_ARGS__>>, #actual);
"""


def c_type(kind):
    if kind in C_SCALARS:
        return C_SCALARS[kind]
    if issubclass(kind, ctypes.Structure):
        return "wick" + re.sub("[A-Z]", r"_\g<0>", kind.__name__).lower()
    is_array = issubclass(kind, ctypes.Array)
    return c_type(kind._type_) + (f"[{kind._length_}]" if is_array else " *")


def abi_classes(base):
    return [kind for kind in vars(_abi).values() if getattr(kind, "__base__", None) is base]


def test_binding_equals_the_headers(tmp_path):
    lines = [f"#include <wick/{header.name}>" for header in (ROOT / "include/wick").iterdir()]
    lines += ["#include <string_view>", "#include <type_traits>", ERASE]
    for struct in abi_classes(ctypes.Structure):
        name, fields = c_type(struct), dict(struct._fields_)
        lines.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(struct)});")
        # This counts the fields, and so finds a new one that fits into padding.
        lines.append(f"void count({name} s) {{ auto [{', '.join(fields)}] = s; }}")
        for field, kind in fields.items():
            offset = getattr(struct, field).offset
            lines.append(f"static_assert(offsetof({name}, {field}) == {offset});")
            lines.append(f"SAME({name}::{field}, {c_type(kind)})")
    for constants in abi_classes(enum.IntEnum):
        lines += [f"static_assert(WICK_{item.name} == {item.value});" for item in constants]
        cases = " ".join(f"case WICK_{item.name}:" for item in constants)
        lines.append(f"void all(wick_{constants.__name__.lower()} e) {{ switch (e) {{{cases};}} }}")
    for name, (result, *parameters) in _abi.SIGNATURES.items():
        lines.append(f"SAME({name}, {c_type(result)}({', '.join(map(c_type, parameters))}))")
    lines.append(f'static_assert(std::string_view(WICK_MEMORY) == "{_abi.MEMORY}");')
    assert len(lines) > 200
    (source := tmp_path / "abi.cpp").write_text("\n".join(lines))
    command = ["c++", "-std=c++17", "-fsyntax-only", "-Werror=switch", "-I", ROOT / "include"]
    process = subprocess.run([*command, source], capture_output=True, text=True)
    assert process.returncode == 0, "python/wick/_abi.py is out of date:\n" + process.stderr


@pytest.mark.parametrize(
    ("command", "functions", "in_the_result"),
    [
        ("compile", [wick.compile], {"timings"}),
        ("compare", [wick.compare], {"json", "report"}),
        ("bundle", [wick.bundle], {"verbose"}),
        ("profile", [wick.profile], {"json", "verbose"}),
        ("inspect", [wick.inspect], {"json", "verbose"}),
        ("run", [wick.load, wick.Program.run], {"output", "repeat", "verbose"}),
    ],
)
def test_every_option_is_a_keyword(command, functions, in_the_result):
    options = re.findall(r"^ +(?:-\w, )?--([a-z-]+)", cli.wick(command, "--help").stdout, re.M)
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    assert len(options) > 2
    assert {name.replace("-", "_") for name in options} - keywords <= in_the_result | {"help"}


# Compiling


def test_options_mean_what_the_commands_do(tmp_path):
    flags = ["--io=image=uint8", "--layout=nhwc", "--input-mean=0.25", "--input-std=image=0.5"]
    flags += ["--sram-budget=1.5M", "--no-fallback", "--vela-flag=--optimise=Size", "--effort=fast"]
    flags += ["--memory-mode=Sram_Only", "--quant=a8w4", "--quant-override=Linear=a8w8"]
    flags += ["--io=output_0=int8", "--io-scale=output_0=0.25,-3"]
    expected = by_command(
        tmp_path, MODEL, U55, [{"image": IMAGES}], *flags, "--report", tmp_path / "command.json"
    )
    compiled = wick.compile(
        MODEL,
        target=U55,
        calibration=tmp_path / "data",
        io={"image": numpy.uint8, "output_0": "int8"},
        io_scale={"output_0": (0.25, -3)},
        layout="nhwc",
        input_mean=0.25,
        input_std={"image": numpy.float32([0.5])},
        sram_budget="1.5M",
        no_fallback=True,
        vela_flag="--optimise=Size",
        effort="fast",
        memory_mode="Sram_Only",
        quant="a8w4",
        quant_override={"Linear": "a8w8"},
        output=tmp_path / "é.pte",
        report=[tmp_path / "module.json", tmp_path / "module.html"],
        keep=tmp_path / "keep",
    )
    assert bytes(compiled) == (tmp_path / "é.pte").read_bytes() == expected
    for name in ("command.json", "module.json"):
        assert compiled.report == json.loads((tmp_path / name).read_text())
    assert compiled.report["npu"]["cycles"] > 0 and list((tmp_path / "keep").glob("*.tosa"))
    assert "<html" in compiled.html and compiled.html == (tmp_path / "module.html").read_text()
    assert pickle.loads(pickle.dumps(compiled)) == compiled


def test_wicks_own_code_generator():
    options = {"codegen": "wick", "conservative": True, "sram_curve": True, "effort": "fast"}
    report = wick.compile(
        MODEL, target=U55, calibration=DIGITS / "calibration.npz", **options
    ).report
    assert report["codegen"] == "wick" and report["npu"]["sram_curve"]


def test_sizes():
    sizes = [65536, "512K", "512 kib", "1.5M", "2GB", "100B", 1e6]
    expected = [65536, 512 << 10, 512 << 10, 3 << 19, 2 << 30, 100, 1000000]
    assert [_options.size("size", size) for size in sizes] == expected
    for size in (0, -1, "1.5", "K", "5T", float("nan"), 2**64):
        with pytest.raises(wick.OptionError):
            _options.size("size", size)


def test_every_form_of_data_gives_the_same_program(tmp_path):
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    def one_buffer():
        buffer = numpy.empty_like(IMAGES[0])
        for image in IMAGES:
            buffer[...] = image
            yield buffer

    tensors = torch.from_numpy(IMAGES[:, 0])
    pairs = TensorDataset(tensors, torch.from_numpy(LABELS))
    forms = {
        "array": IMAGES,
        "no batch axis": IMAGES[:, 0],
        "big-endian doubles": numpy.asfortranarray(IMAGES.astype(">f8")),
        "nested lists": IMAGES.tolist(),
        "tensor with gradient": tensors.clone().requires_grad_(),
        "bfloat16": tensors.bfloat16(),  # the pixels are sixteenths
        "dict": {"Image": list(tensors), "names": ["a", "b"]},
        "arguments": (tensors,),
        "images and labels": (tensors, LABELS),
        "one batch": next(iter(DataLoader(pairs, batch_size=99))),
        "list": list(tensors),
        "tuple of samples": tuple(IMAGES),
        "list of arguments": [(image,) for image in IMAGES],
        "list of dicts": [{"image": image, "path": "x.png"} for image in IMAGES],
        "generator": one_buffer(),
        "dataset": pairs,
        "loader": DataLoader(pairs),
        "loader with a last batch of one": DataLoader(pairs, batch_size=4),
    }
    expected = by_command(tmp_path, MODEL, "tosa-int", [{"image": IMAGES}], "--effort=fast")
    for name, data in forms.items():
        assert wick.compile(MODEL, "tosa-int", data, effort="fast").program == expected, name
    for model in (torch.export.load(MODEL), MODEL.read_bytes(), str(MODEL)):
        assert wick.compile(model, "tosa-int", IMAGES, effort="fast").program == expected


def test_several_inputs_with_a_batch():
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    a, b = torch.arange(66.0).reshape(22, 3), torch.arange(22.0).reshape(22, 1)
    model = exported(lambda _, file, more: (file - more["B"], file * 2), a[:4], {"B": b[:4]})
    program = wick.load(wick.compile(model, "cpu"))
    assert [port.name for port in program.inputs] == ["file", "more_b"]
    for outputs in (
        program(a[4:8], {"B": b[4:8]}),
        program(more={"B": b[4:8]}, file=a[4:8]),
        program(a[4:8], more_b=b[4:8]),
    ):
        numpy.testing.assert_array_equal(outputs, [(a - b)[4:8], a[4:8] * 2])
    with pytest.warns(wick.WickWarning, match="last 2 samples do not fill a batch of 4"):
        difference, _ = program.run(DataLoader(TensorDataset(a, b), batch_size=7))
    numpy.testing.assert_array_equal(difference, (a - b)[:20].reshape(5, 4, 3))
    with pytest.raises(wick.InputError, match=r"has 1 array.*takes \(file, more_b\)"):
        program.run([a[:4], b[:4]])


def test_a_dict_argument_goes_by_its_keys():
    import torch

    a, b = torch.tensor([5.0]), torch.tensor([3.0])
    model = exported(lambda _, pair: pair["x"] - pair["old-x"], {"x": a, "old-x": b})
    program = wick.load(wick.compile(model, "cpu"))
    swapped = {"old-x": b, "x": a}
    assert program(swapped) == program(pair=swapped) == program.run([(swapped, 7)]) == 2
    with pytest.raises(wick.InputError, match="no 'pair_x'"):
        program({"y": a, "old-x": b})


def test_dynamic_shape():
    import torch

    shapes = [{1: torch.export.Dim.AUTO}]
    model = exported(lambda _, x: x.relu(), torch.ones(1, 4), dynamic_shapes=shapes)
    samples = list(torch.linspace(-1, 1, 60).reshape(10, 6))
    for shape in ((1, 6), {"x": torch.Size([1, 6])}, ["x=1x6"]):
        program = wick.load(wick.compile(model, "tosa-int", samples, input_shape=shape))
        numpy.testing.assert_allclose(program(samples[9])[0], samples[9], atol=0.01)
    with pytest.raises(wick.Error, match="In Python, --input-shape is input_shape="):
        wick.compile(model, "tosa-int", samples)


# Running


def test_forward_matches_pytorch():
    program = wick.load(wick.compile(MODEL, "cpu"))
    first = program.forward(IMAGES[0])
    for image in (IMAGES[1, 0], IMAGES[1].astype("f8"), numpy.asfortranarray(IMAGES[1])):
        numpy.testing.assert_allclose(program(image=image), EXPECTED[1], atol=1e-4)
    numpy.testing.assert_allclose(program.run(IMAGES), EXPECTED, atol=1e-4)
    with ThreadPoolExecutor(4) as threads:
        numpy.testing.assert_allclose(list(threads.map(program, IMAGES)), EXPECTED, atol=1e-4)
    del program
    numpy.testing.assert_allclose(first, EXPECTED[0], atol=1e-4)


def test_raw_form():
    program = wick.load(wick.compile(MODEL, U55, IMAGES, io="int8", layout="nhwc"))
    (x,), (y,) = program.inputs, program.outputs
    assert (x.shape, x.raw_shape, x.raw_dtype) == ((1, 1, 8, 8), (1, 8, 8, 1), "int8")
    raw = numpy.rint(IMAGES[0] * numpy.float32(1 / x.scale) + x.zero_point).astype("int8")
    raw = raw.reshape(x.raw_shape)
    scores = program.forward_raw(raw)
    assert scores.dtype == "int8" and (scores == program(raw)).all()
    numpy.testing.assert_allclose(
        (scores - float(y.zero_point)) * y.scale, program(IMAGES[0]), 1e-6
    )
    numpy.testing.assert_allclose(program(IMAGES[0]), EXPECTED[0], atol=0.5)
    for wrong in (raw.astype("uint8"), raw.astype("int32") + 200, IMAGES[0]):
        with pytest.raises(wick.InputError):
            program.forward_raw(wrong)


def test_state():
    case = shared("cases/streaming-conv-state")
    (calls,) = numpy.load(case / "input.npz").values()
    expected = numpy.load(case / "expected.npz")["output_0"]
    program = wick.load(wick.compile(case / "model.pt2", "cpu"))
    for _ in range(2):
        outputs = [program(calls[0])]
        # Single calls form one sequence, and each stack is its own. Neither disturbs forward().
        numpy.testing.assert_allclose(program.run(list(calls)), expected, atol=1e-5)
        numpy.testing.assert_allclose(program.run([calls, calls]), [*expected] * 2, atol=1e-5)
        numpy.testing.assert_allclose(outputs + list(map(program, calls[1:])), expected, atol=1e-5)
        assert not numpy.allclose(program(calls[0]), expected[0], atol=1e-3)
        program.reset()


def test_compare(tmp_path):
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    compiled = wick.compile(MODEL, U55, IMAGES)
    error = wick.load(compiled).run(IMAGES) - EXPECTED
    comparison = wick.compare(MODEL, compiled, IMAGES, labels=LABELS)
    sqnr = 10 * numpy.log10(numpy.sum(EXPECTED**2) / numpy.sum(error**2))
    assert comparison.sqnr == pytest.approx(sqnr, abs=0.01)
    loader = DataLoader(TensorDataset(*map(torch.from_numpy, (IMAGES[:, 0], LABELS))), 4)
    assert wick.compare(MODEL, compiled, loader, labels=True).report == comparison.report
    assert wick.compare(MODEL, compiled, loader).report != comparison.report
    with pytest.raises(wick.NotMetError) as failure:
        wick.compare(MODEL, compiled, IMAGES, min_sqnr=sqnr + 1)
    assert failure.value.comparison.sqnr == comparison.sqnr


def test_bundle_and_inspect(tmp_path):
    def files(name):
        paths = filter(lambda path: path.is_file(), (tmp_path / name).rglob("*"))
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in paths}

    compiled = wick.compile(MODEL, U55, IMAGES, io="int8", output=tmp_path / "model.pte")
    numpy.save(tmp_path / "x.npy", IMAGES)
    options = ["--self-test", "--input", tmp_path / "x.npy", "--calls=2", "--io-in-scratch"]
    cli.wick("bundle", tmp_path / "model.pte", "-o", tmp_path / "command", *options)
    wick.bundle(
        compiled, tmp_path / "module", self_test=True, input=IMAGES, calls=2, io_in_scratch=True
    )
    assert files("module") == files("command") != {}
    described = json.loads(cli.wick("inspect", tmp_path / "model.pte", "--json").stdout)
    assert wick.inspect(compiled) == described
    profiled = json.loads(cli.wick("profile", tmp_path / "model.pte", "--json").stdout)
    assert wick.profile(compiled) == profiled


# Failing


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"target": "ethos-u55-129"}, wick.OptionError, "ethos-u55-128"),
        ({"target": "cpu\0"}, wick.OptionError, "null character"),
        ({"threads": 2**32 + 1}, wick.OptionError, "threads takes"),
        ({"model": "absent.pt2"}, OSError, "absent.pt2"),
        ({"model": DIGITS / "labels.npy"}, wick.InputError, "labels.npy"),
        ({"model": object()}, TypeError, "torch.export.export"),
        ({"calibration": None}, wick.InputError, "--calibration is calibration="),
        ({"calibration": iter([])}, wick.InputError, "no samples"),
        ({"calibration": IMAGES[..., :7]}, wick.InputError, r"'calibration.npz'.*\(1, 1, 8, 8\)"),
        ({"calibration": IMAGES.astype("u1")}, wick.InputError, "scale it as in training"),
        ({"calibration": {"x": IMAGES}}, wick.InputError, "no 'image'.*has 'x'"),
        ({"calibration": ["cat.png"]}, wick.InputError, "type str is not an array"),
        ({"calibration": [list(IMAGES)]}, wick.InputError, "stack consecutive calls"),
        ({"sram_budget": 64}, wick.NotMetError, "SRAM"),
        ({"vela": "/nowhere/vela"}, wick.VelaError, "/nowhere/vela"),
        ({"output": MODEL}, wick.OptionError, "is an input"),
        ({"output": "absent/model.pte"}, wick.FileError, "folder does not exist"),
        ({"output": "/dev/full"}, wick.FileError, "No space"),
        ({"report": "report.txt"}, wick.OptionError, "json or .html"),
    ],
)
def test_errors(keywords, error, message):
    with pytest.raises(error, match=message):
        wick.compile(**{"model": MODEL, "target": U55, "calibration": IMAGES, **keywords})


def test_a_tflite_is_chosen_by_name_or_keyword(tmp_path):
    named = wick.compile(MODEL, U55, IMAGES, effort="fast", output=tmp_path / "m.tflite")
    compiled = wick.compile(MODEL, U55, IMAGES, effort="fast", format="tflite")
    assert compiled.program == named.program == (tmp_path / "m.tflite").read_bytes()
    assert wick.inspect(compiled)["format"] == "tflite"
    assert wick.load(compiled)(IMAGES[0]).argmax() == EXPECTED[0].argmax()
    with pytest.raises(wick.OptionError, match="is named as a .pte"):
        compiled.save(tmp_path / "m.pte")


def test_a_tflite_is_compiled_from_its_path_or_bytes():
    path = ROOT / "tests/fuzz/tflite/softmax-i16.tflite"
    compiled = wick.compile(path, "tosa-int")
    assert compiled.program == wick.compile(path.read_bytes(), "tosa-int").program
    assert wick.inspect(path)["format"] == "tflite"
    scores = numpy.random.default_rng(0).uniform(-3, 3, (4, 12)).astype(numpy.float32)
    expected = numpy.exp(scores) / numpy.exp(scores).sum(-1, keepdims=True)
    assert numpy.abs(wick.load(compiled)(scores) - expected).max() < 1e-3
    assert wick.compare(path.read_bytes(), compiled, scores).sqnr > 60


def test_errors_of_a_program():
    compiled = wick.compile(MODEL, "cpu")
    with pytest.raises(wick.InputError):
        wick.load(compiled.program[:-100])
    program = wick.load(compiled)
    for inputs, message in [
        ((), r"takes \(image\)"),
        ((IMAGES,), r"use run\(\)"),
        ((IMAGES[0].astype(int),), "give float32"),
    ]:
        with pytest.raises(wick.InputError, match=message):
            program(*inputs)
    numpy.testing.assert_allclose(program(IMAGES[0]), EXPECTED[0], atol=1e-4)


def test_warnings_point_at_the_caller():
    with pytest.warns(wick.WickWarning, match="only 2 calibration samples") as caught:
        wick.compile(MODEL, "tosa-int", IMAGES[:2])
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(wick.WickWarning):
        wick.compile(MODEL, "tosa-int", IMAGES[:2])


def python(script, folder, **variables):
    header = f"import os, numpy, wick\nmodel = {str(MODEL)!r}\n"
    paths = {"PYTHONPATH": f"{ROOT / 'python'}:{folder}", "TMPDIR": str(folder / "temporary")}
    return subprocess.Popen(
        [sys.executable, "-c", header + script],
        env={**os.environ, **paths, **variables},
        cwd=folder,
        start_new_session=True,
    )


def test_nothing_is_written(tmp_path):
    """With no room in any file, for Python or for the library."""
    script = f"""
import resource
images = numpy.load({str(DIGITS / "test.npz")!r})["image"][:8].reshape(2, 4, 1, 1, 8, 8)
exported = open(model, "rb").read()
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
compiled = wick.compile(exported, "{U55}", list(images), no_cache=True)
assert wick.load(compiled).run(list(images)).shape == (8, 1, 10)
assert wick.compare(exported, compiled, images[0], labels=[1, 2, 3, 4]).sqnr > 20
assert wick.profile(compiled)["cycles"] > 0 and wick.inspect(exported)["inputs"]
"""
    assert python(script, tmp_path, WICK_VELA=str(VELA)).wait(60) == 0


def test_a_fork_neither_uses_nor_closes_a_program(tmp_path):
    script = """
program = wick.load(wick.compile(model, "cpu"), threads=3)
if os.fork() == 0:
    try:
        program(numpy.ones((1, 1, 8, 8)))
    except wick.Error:
        pass
    else:
        os._exit(1)
    del program
    os._exit(0)
assert os.wait()[1] == 0
"""
    assert python(script, tmp_path).wait(60) == 0


def test_a_decimal_comma_changes_nothing(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    script = """
import locale
def compiled():
    return wick.compile(model, "cpu", input_mean=0.25, input_std=1.5, html=True)
before = compiled()
locale.setlocale(locale.LC_NUMERIC, "de")
assert compiled() == before and locale.str(0.5) == "0,5"
"""
    assert python(script, tmp_path, LOCPATH=str(tmp_path)).wait(60) == 0


# A Vela that says when it has a job, and never finishes it.
SLOW_VELA = """
regor.compile = lambda *a, **k: (open("started", "w").close(), time.sleep(100))
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to Python", "from a terminal"])
def test_ctrl_c(tmp_path, send):
    (tmp_path / "ethosu").mkdir()
    (tmp_path / "ethosu/regor.py").write_text((ROOT / "tests/cli/core.py").read_text() + SLOW_VELA)
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    wick.compile(model, "{U55}", numpy.ones((9, 1, 8, 8)), output="out.pte", no_cache=True)
except KeyboardInterrupt:
    wick.compile(model, "cpu", output="after.pte")
"""
    process = python(script, tmp_path, WICK_VELA=str(VELA))
    while not (tmp_path / "started").exists():
        assert process.poll() is None
        time.sleep(0.05)
    send(process.pid, signal.SIGINT)
    assert process.wait(60) == 0
    assert [path.name for path in tmp_path.glob("*.pte")] == ["after.pte"]
    with pytest.raises(ProcessLookupError):  # nothing is left in its group
        os.killpg(process.pid, 0)
