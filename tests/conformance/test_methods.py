"""Programs with several methods, judged by eager PyTorch and by ExecuTorch's own runtime."""

import copy
import json
import re
import struct
import warnings

import numpy as np
import pytest
import torch
import wick
from harness import cli, stock
from harness.cli import U55, U85
from harness.isolation import isolated
from harness.metrics import sqnr
from harness.paths import shared
from torch import nn
from torch.export import Dim
from torch.export.pt2_archive._package import package_pt2

WIDTH, CONTEXT, CHUNK = 64, 48, 4


class Attention(nn.Module):
    """Keeps its own position, so a method that got another's state would show."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.key, self.up, self.down = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.register_buffer("cache", torch.zeros(CONTEXT, WIDTH))
        self.register_buffer("position", torch.zeros(1, dtype=torch.int64))

    def forward(self, x):
        positions = self.position + torch.arange(len(x))
        self.cache.index_copy_(0, positions, self.key(x))
        self.position += len(x)
        hidden = torch.arange(CONTEXT) > positions[:, None]
        weights = (x @ self.cache.T / 8).masked_fill(hidden, -1e9).softmax(-1)
        return self.down(self.up(weights @ self.cache + x).relu())


def randoms(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def conversation(seed):
    return {"prefill": randoms(seed, 4, CHUNK, WIDTH), "decode": randoms(-seed, 20, 1, WIDTH)}


def save(folder, **modules):
    """A .pt2 for each pair of a module and its example."""
    for name, (module, *example) in modules.items():
        torch.export.save(
            torch.export.export(module.eval(), tuple(example)), folder / f"{name}.pt2"
        )
    return [folder / f"{name}.pt2" for name in modules]


def as_options(option, folder, *conversations):
    words = []
    for method in conversations[0]:
        (own := folder / method).mkdir(parents=True)
        for index, calls in enumerate(conversations):
            np.save(own / f"{index}.npy", calls[method].numpy())
        words += [option, f"{method}={own}"]
    return words


def eagerly(module, calls):
    module = copy.deepcopy(module)
    with torch.no_grad():
        return {name: np.stack([module(x).numpy() for x in xs]) for name, xs in calls.items()}


@pytest.fixture(scope="module")
def language(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    examples = {name: (Attention(), xs[0]) for name, xs in conversation(1).items()}
    data = as_options("--calibration", folder / "data", *map(conversation, range(1, 7)))
    return save(folder, **examples), data


@pytest.mark.filterwarnings("ignore::wick.WickWarning")
@pytest.mark.parametrize(
    ("target", "least"), [("cpu", 100), (U55, 25), (U85, 25), ("cortex-m55", 25)]
)
def test_methods_share_their_state(language, target, least, tmp_path):
    files, calibration = language
    program, calls = tmp_path / "model.pte", conversation(99)
    summary = cli.wick("compile", *files, "--target", target, *calibration, "-o", program).stdout
    assert re.findall(r"^Method +(\w+): about", summary, re.MULTILINE) == ["prefill", "decode"]
    inputs = as_options("--input", tmp_path / "input", calls)
    cli.wick("run", program, *inputs, "-o", tmp_path / "out.npz")
    results, expected = np.load(tmp_path / "out.npz"), eagerly(Attention(), calls)
    figures = json.loads(cli.wick("compare", *files, program, *inputs, "--json").stdout)
    for name, figure in zip(calls, figures["outputs"], strict=True):
        measured = sqnr(expected[name], results[f"{name}.output_0"])
        assert measured > least and figure["name"] == f"{name}.output_0"
        assert target == "cpu" or figure["whole_sqnr"] == pytest.approx(measured, abs=0.1)
    assert target == "cpu" or len(figures["layers"]) > 10

    loaded = wick.load(program)
    assert loaded.methods == ("prefill", "decode") and set(loaded.state) == {"cache", "position"}
    for name, xs in calls.items():
        assert np.array_equal([loaded.method(name)(x) for x in xs], results[f"{name}.output_0"])
    assert loaded.state["position"] == 4 * CHUNK + 20


def stock_conversation(data, calls):
    from executorch.extension.pybindings import portable_lib

    program = portable_lib._load_program_from_buffer(data)
    methods = {name: program.load_method(name) for name in calls}
    results = {
        name: np.stack([methods[name]([x])[0].numpy().copy() for x in xs])
        for name, xs in calls.items()
    }
    return results, methods["decode"].get_attribute("position").numpy().copy()


def test_the_stock_runtime_shares_it_too(language, tmp_path):
    cli.wick("compile", *language[0], "--target", "cpu", "-o", tmp_path / "model.pte")
    calls, data = conversation(99), (tmp_path / "model.pte").read_bytes()
    stock.runtime()
    results, position = isolated("the stock runtime", stock_conversation, data, calls)
    for name, expected in eagerly(Attention(), calls).items():
        assert sqnr(expected, results[name]) > 100
    assert position == 4 * CHUNK + 20


def blocks_of(blob):
    """As ExecuTorch's backend walks a delegate: by the names of its blocks."""
    blocks, at = {}, 0
    while at < len(blob):
        name, size = struct.unpack_from("16sI", blob, at)
        blocks[name.rstrip(b"\0").decode()] = blob[at + 32 : at + 32 + size]
        at += 32 + size + -size % 16
    assert at == len(blob)
    return blocks


def wide_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv1d(96, 128, 1), nn.BatchNorm1d(128), nn.ReLU(), nn.Conv1d(128, 96, 3, padding=1)
    )


# For two cores, Vela slices one of the layers differently in each method.
@pytest.mark.parametrize(
    ("target", "most"), [(U55, 1.2), ("ethos-u65-512", 1.4), (U85, 1.2), ("cpu", 1.2)]
)
def test_equal_weights_are_stored_once(target, most, tmp_path):
    samples = {"short": randoms(1, 40, 1, 96, 8), "long": randoms(2, 40, 1, 96, 16) * 1.2}
    files = save(tmp_path, **{name: (wide_network(), xs[0]) for name, xs in samples.items()})
    data = as_options("--calibration", tmp_path / "data", samples)
    both, alone = tmp_path / "both.pte", tmp_path / "alone.pte"
    cli.wick("compile", *files, "--target", target, *data, "-o", both)
    cli.wick("compile", f"long={files[1]}", "--target", target, *data[2:], "-o", alone)
    assert both.stat().st_size < most * alone.stat().st_size
    for name, xs in samples.items():
        expected = eagerly(wide_network().eval(), {name: xs[:4]})[name]
        assert sqnr(expected, wick.load(both, method=name).run(xs[:4])) > 30

    for each in stock.deserialize(both).program.backend_delegate_data:
        names = "vela_bin_stream cmd_data weight_data scratch_size inputs outputs vela_end_stream"
        assert list(blocks_of(bytes(each.data))) == names.split()


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.writer, self.reader = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 4, 3, padding=1)
        self.register_buffer("kept", torch.ones(1, 8, 6, 5))


class Method(nn.Module):
    def __init__(self, body):
        super().__init__()
        self.model, self.body = Memory(), body

    def forward(self, *inputs):
        return self.body(self.model, *inputs)


def write(model, image):
    model.kept.copy_(model.writer(image))


def clear(model):
    model.kept.zero_()


def test_one_method_writes_what_another_only_reads():
    images, gains = randoms(1, 30, 1, 3, 6, 5), 1 + randoms(2, 30, 3, 1, 1, 1, 1) / 4
    methods = {
        "write": torch.export.export(Method(write), (images[0],)),
        "read": torch.export.export(
            Method(lambda m, gain: m.reader(m.kept) * gain), (gains[0, 0],)
        ),
        "clear": torch.export.export(Method(clear), ()),
    }
    # An item of several calls is a sequence by itself.
    data = {"write": [image.expand(2, -1, -1, -1, -1) for image in images], "read": list(gains)}
    compiled = wick.compile(methods, U55, data)
    assert [method["name"] for method in compiled.report["methods"]] == list(methods)
    assert compiled.report["methods"][1]["sqnr"] > 28

    program, model, image = (
        wick.load(compiled),
        Memory().requires_grad_(False),
        randoms(3, 1, 3, 6, 5),
    )
    read = program.method("read")
    assert sqnr(model.reader(model.kept).numpy(), read(np.ones((1, 1, 1, 1)))) > 25
    program.method("write")(image)
    assert sqnr(model.writer(image).numpy(), program.state["model.kept"]) > 30
    assert sqnr(model.reader(model.writer(image)).numpy(), read(np.ones((1, 1, 1, 1)))) > 25
    program.state["model.kept"] = image.repeat(1, 3, 1, 1)[:, :8] / 2
    wanted = model.reader(image.repeat(1, 3, 1, 1)[:, :8] / 2).numpy()
    assert sqnr(wanted, read(np.ones((1, 1, 1, 1)))) > 25
    program.method("clear")()
    assert not program.state["model.kept"].any()
    assert wick.compare(methods, compiled, data).sqnr > 28


def test_an_archive_has_its_programs_as_methods_and_one_lends_its_data(tmp_path):
    calls, archive = conversation(5), tmp_path / "model.pt2"
    programs = {name: torch.export.export(Attention(), (xs[0],)) for name, xs in calls.items()}
    package_pt2(str(archive), exported_programs=programs)
    with pytest.warns(wick.WickWarning) as said:
        compiled = wick.compile(archive, U85, {"decode": randoms(1, CONTEXT, 1, WIDTH)})
    assert any("'prefill' has no data, so it gets that of 'decode'" in str(w.message) for w in said)
    results = wick.load(compiled).run(calls)
    for name, expected in eagerly(Attention(), calls).items():
        assert sqnr(expected, results[name]) > 22
    assert wick.inspect(archive)["methods"] == ["prefill", "decode"]


def test_the_shared_case(tmp_path):
    case, program = shared("faults/prefill-decode"), tmp_path / "m.pte"
    data = "--calibration", case / "calibration.npz"
    cli.wick("compile", case / "model.pt2", *data, "--target", U85, "-o", program)
    cli.wick("run", program, "--input", case / "input.npz", "-o", tmp_path / "out.npz")
    assert (
        sqnr(*(np.load(f)["output_0"] for f in (case / "expected.npz", tmp_path / "out.npz"))) > 25
    )
    described = json.loads(cli.wick("inspect", program, "--json", "--method", "prefill").stdout)
    assert described["shared_state_bytes"] == 16 * 32


def test_what_cannot_be_shared_or_guessed_is_refused(language, tmp_path):
    files, calibration = language
    other = Attention()
    other.position = torch.zeros((), dtype=torch.int64)
    odd, stranger = save(
        tmp_path,
        odd=(other, randoms(1, 1, WIDTH)),
        stranger=(nn.Linear(WIDTH, 2), randoms(1, 2, WIDTH)),
    )

    def refusal(*words, output="m.pte", status=1):
        return cli.wick(
            "compile", *words, "--target", U55, "-o", tmp_path / output, status=status
        ).stderr

    assert "'position' is i64<1> in method 'prefill', but i64<> in 'odd'" in refusal(files[0], odd)
    assert "two methods are called 'prefill'" in refusal(files[0], files[0])
    assert "--calibration METHOD=data.npz for each method" in refusal(*files)
    assert "TFLite Micro runs one" in refusal(*files, *calibration, output="m.tflite")
    assert "the methods are prefill, decode" in refusal(
        *files, "--calibration", "encode=a.npz", status=2
    )
    np.savez(tmp_path / "a.npz", x=randoms(1, 8, CHUNK, WIDTH))
    assert "the method 'stranger' has no data" in refusal(
        files[0], stranger, "--calibration", f"prefill={tmp_path / 'a.npz'}"
    )
    budget = refusal(*files, *calibration, "--sram-budget", "3K")
    assert f"The methods' state needs {CONTEXT * WIDTH + 16} bytes" in budget


def test_a_port_option_names_one_method_or_all(language, tmp_path):
    files, calibration = language
    options = "--io", "x=int8", "--io", "decode.output_0=int16", "--report", tmp_path / "r.json"
    cli.wick("compile", *files, *calibration, *options, "--target", U55, "-o", tmp_path / "m.pte")
    program = wick.load(tmp_path / "m.pte")
    ports = [
        port
        for name in program.methods
        for port in (*program.method(name).inputs, *program.method(name).outputs)
    ]
    assert [str(port.raw_dtype) for port in ports] == ["int8", "float32", "int8", "int16"]
    report = json.loads((tmp_path / "r.json").read_text())
    assert [port["name"] for port in report["inputs"]] == ["prefill.x", "decode.x"]
    for method in report["methods"]:
        profile = wick.profile(tmp_path / "m.pte", method=method["name"])
        assert profile["cycles"] == pytest.approx(method["cycles"], rel=0.01)


# Dynamic sizes


class Causal(nn.Module):
    def __init__(self, pad=(2, 0)):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.second, self.pad = nn.Conv1d(4, 16, 3), nn.Conv1d(16, 2, 3), pad

    def forward(self, x):
        x = self.first(nn.functional.pad(x, self.pad)).relu()
        return self.second(nn.functional.pad(x, self.pad))


class Strongest(Causal):
    def forward(self, x):
        return super().forward(x).amax(-1)


def bounded(module):
    length = {"x": {2: Dim("length", min=1, max=64)}}
    return torch.export.export(module.eval(), (randoms(0, 1, 4, 20),), dynamic_shapes=length)


@pytest.mark.parametrize(("target", "least"), [("cpu", 100), (U55, 28)])
def test_a_bounded_size_becomes_methods_and_a_run_picks_one(target, least):
    clips = [randoms(seed, 1, 4, 10 + seed) for seed in range(40)]
    with warnings.catch_warnings():
        warnings.simplefilter("error", wick.WickWarning)
        compiled = wick.compile(bounded(Causal()), target, None if target == "cpu" else clips)
    program = wick.load(compiled)
    assert program.methods == tuple(f"forward_{size}" for size in (1, 16, 20, 32, 64))
    for length in 16, 17, 37, 64:
        x = randoms(100 + length, 1, 4, length)
        expected = Causal()(x).detach().numpy()
        assert program(x).shape == expected.shape and sqnr(expected, program(x)) > least
        assert np.array_equal(program.run(x), program(x))
    assert wick.compare(bounded(Causal()), compiled, clips).sqnr > least - 8
    with pytest.raises(wick.InputError, match="has no size for x=1x4x65"):
        program(randoms(0, 1, 4, 65))


def test_methods_that_share_their_first_size_are_named_by_more():
    sizes = {"x": {0: Dim("batch", min=1, max=8), 2: Dim("length", min=1, max=64)}}
    model = torch.export.export(Causal().eval(), (randoms(0, 2, 4, 20),), dynamic_shapes=sizes)
    shapes = [(2, 4, 16), (3, 4, 8), (2, 4, 8)]
    program = wick.load(wick.compile(model, "cpu", input_shape=shapes))
    assert program.methods == ("forward_2_8", "forward_2_16", "forward_3_8")
    for x in (randoms(1, *shape) for shape in shapes):
        assert sqnr(Causal()(x).detach().numpy(), program(x)) > 100


@pytest.mark.parametrize("module", [Causal(pad=(1, 1)), Strongest()], ids=["centred", "maximum"])
def test_no_input_is_padded_if_that_would_change_a_result(module):
    compiled = wick.compile(bounded(module), "cpu", input_shape=[(1, 4, 8), (1, 4, 37)])
    program, x = wick.load(compiled), randoms(1, 1, 4, 37)
    assert program.methods == ("forward_8", "forward_37")
    assert sqnr(module(x).detach().numpy(), program(x)) > 100
    assert wick.compare(bounded(module), compiled, x).sqnr > 100
    with pytest.raises(wick.InputError, match="padding could change its results"):
        program(x[..., :30])
