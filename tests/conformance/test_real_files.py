"""Models and data as users really have them: the same result as the clean file, or clear advice."""

import copy
import shutil
import zipfile

import numpy as np
import pytest
import torch
from harness.cli import capped, compile_model, wick
from harness.metrics import assert_close, assert_identical
from harness.model import Model, export, load_outputs
from harness.paths import ROOT, shared
from PIL import Image
from torch import nn
from torchvision import transforms

DIGITS = ROOT / "examples" / "digits" / "model.pt2"
HEIGHT, WIDTH = 12, 16
RANDOM = np.random.default_rng(0)
SAMPLES = RANDOM.normal(size=(5, 1, 3, HEIGHT, WIDTH)).astype(np.float16).astype(np.float32)

# PyTorch warns of any weight that is a view, and saves it well.
pytestmark = pytest.mark.filterwarnings("ignore:No complete tensor")


def compiled(path, output):
    wick("compile", path, "--target", "cpu", "-o", output)
    return output.read_bytes()


def rezip(path, rename, extra=()):
    with zipfile.ZipFile(DIGITS) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in extra:
            new.writestr(name, b"" if name.endswith("/") else b"stray")
        for name in reversed(old.namelist()):
            new.writestr(rename(name), old.read(name))


MAC_FILES = ("model/", "__MACOSX/model/._archive_format", "model/models/._model.json")
COPIES = {
    "renamed": lambda path: shutil.copy(DIGITS, path),
    "deflated": lambda path: rezip(path, str),
    "rezipped on a Mac": lambda path: rezip(path, str, MAC_FILES),
    "with backslashes": lambda path: rezip(path, lambda name: name.replace("/", "\\")),
    "without its folder": lambda path: rezip(path, lambda name: name.partition("/")[2]),
    "in more folders": lambda path: rezip(path, lambda name: f"my modèles/old/{name}"),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_repacked_model_gives_the_same_program(how, tmp_path):
    path = tmp_path / "mon modèle (1).ZIP"
    COPIES[how](path)
    assert compiled(path, tmp_path / "é 1.pte") == compiled(DIGITS, tmp_path / "clean.pte")


class Strided(nn.Module):
    """Weights that are transposed, sliced, expanded, tied, channels-last and not persistent."""

    def __init__(self):
        super().__init__()
        whole = torch.randn(10, 8)
        self.conv = nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.first.weight = self.second.weight = nn.Parameter(whole[1:9:2, 2:6].t())
        self.gain = nn.Buffer(whole[9, 3].expand(4), persistent=False)

    def forward(self, x):
        return self.second(self.first(self.conv(x).mean((2, 3)))) * self.gain


@pytest.mark.parametrize("dtype", (torch.float32, torch.float16, torch.bfloat16, torch.float64))
def test_weights_in_any_layout_and_precision(dtype, tmp_path):
    torch.manual_seed(0)
    module, x, model = Strided().eval().to(dtype), torch.tensor(SAMPLES[0]), Model(tmp_path)
    torch.export.save(torch.export.export(module, (x.to(dtype),)), model.path)
    np.savez(model.input, x=x.numpy())
    expected = copy.deepcopy(module).float()(x).detach().numpy()
    assert_close([expected], compile_model(model, "cpu", tmp_path).run(model.input), "float32")


def test_other_kinds_of_model_are_named(tmp_path):
    module = nn.Linear(2, 2)
    torch.save(module.state_dict(), tmp_path / "weights.pth")
    torch.save(module, tmp_path / "legacy.pt", _use_new_zipfile_serialization=False)
    torch.jit.script(module).save(tmp_path / "script.pt")
    (tmp_path / "cut.pt2").write_bytes(DIGITS.read_bytes()[:-100])
    with torch.device("meta"):
        program = torch.export.export(nn.Linear(2, 2), (torch.ones(2),))
    torch.export.save(program, tmp_path / "meta.pt2")
    for path, cause, cure in (
        (tmp_path / "weights.pth", "checkpoint", "torch.export.save"),
        (tmp_path / "legacy.pt", "checkpoint", "torch.export.save"),
        (tmp_path / "script.pt", "TorchScript", "torch.export.save"),
        (tmp_path / "cut.pt2", "truncated", "copy it again"),
        (tmp_path / "meta.pt2", "meta device", "load its weights"),
    ):
        message = wick("compile", path, "--target", "cpu", "-o", tmp_path / "x", status=1).stderr
        assert cause in message and cure in message


def test_a_compiled_tflite_file_is_named(tmp_path):
    path = shared("public/kws_micronet_m_u55_128.tflite")
    message = wick("compile", path, "--target", "cpu", "-o", tmp_path / "x", status=1).stderr
    assert "compiled already" in message and "'ethos-u'" in message


@pytest.mark.parametrize(
    "piece, count, message",
    (
        (b" " * 1024, 260 << 10, "256 MiB of JSON"),
        (b'{"target": ""},', 100_001, "100000 nodes"),
        (b"[],", 6_000_000, "values in its JSON"),
        (b"[", 1000, "levels of nesting"),
    ),
    ids=("bytes", "nodes", "values", "nesting"),
)
def test_a_model_past_a_limit_is_refused_quickly(piece, count, message, tmp_path):
    path = tmp_path / "huge.pt2"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("m/archive_format", "pt2")
        archive.writestr("m/models/model.json", b"[" + piece * count)
    process = capped("inspect", path, mebibytes=128)
    assert process.returncode == 1 and message in process.stderr


def edited(model, old, new, path):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w") as archive:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return path


def test_a_deeply_nested_name_takes_little_memory(tmp_path):
    path = edited(DIGITS, b'.weight"', b".a" * 20000 + b'.weight"', tmp_path / "deep.pt2")
    assert capped("inspect", path, mebibytes=128).returncode == 0


class Histogram(nn.Module):
    def forward(self, x):
        return x.histc(77, -1, 1)


def test_a_count_must_be_the_size_of_its_result(tmp_path):
    torch.export.save(torch.export.export(Histogram(), (torch.ones(1),)), tmp_path / "model.pt2")
    bins = b'"bins", "arg": {"as_int": %d}'
    path = edited(tmp_path / "model.pt2", bins % 77, bins % 10**9, tmp_path / "huge.pt2")
    process = capped("compile", path, "--target", "cpu", "-o", tmp_path / "x", mebibytes=128)
    assert process.returncode == 1 and "histc" in process.stderr, process.stderr
    assert "memory" not in process.stderr


@pytest.mark.parametrize("elements, message", ((1 << 28, "4 GiB"), (1 << 31, "2147483647")))
def test_weights_past_a_limit_are_refused_before_any_is_read(elements, message, tmp_path):
    module = nn.Identity()
    for index in range(5):
        module.register_buffer(f"huge{index}", torch.ones(1).expand(elements))
    torch.export.save(torch.export.export(module, (torch.ones(1),)), tmp_path / "huge.pt2")
    process = capped("inspect", tmp_path / "huge.pt2", mebibytes=128)
    assert process.returncode == 1 and message in process.stderr


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """A program that returns its input."""

    class Echo(nn.Module):
        def forward(self, x):
            return x.clone()

    folder = tmp_path_factory.mktemp("echo")
    models = export(Echo(), [(torch.tensor(SAMPLES[0]),)], folder, dialects=("default",))
    return compile_model(models["default"], "cpu", folder)


def save_npy(path, array, version=None):
    with open(path, "wb") as file:
        np.lib.format.write_array(file, array, version)


def save_folder(path):
    path.mkdir()
    np.savez(path / "a.npz", x=SAMPLES[:2])
    save_npy(path / "b.NPY", SAMPLES[2])
    np.savez_compressed(path / "c.npz", SAMPLES[3:, 0])
    np.save(path / "labels.npy", np.arange(5))
    for stray in ("README.txt", ".DS_Store", "._a.npz", "Thumbs.db"):
        (path / stray).write_text("stray")
    (path / "old").mkdir()
    np.savez(path / "old" / "a.npz", x=SAMPLES)


DATA = {
    "compressed": lambda path: np.savez_compressed(path, x=SAMPLES),
    "float64": lambda path: np.savez(path, x=SAMPLES.astype(np.float64)),
    "float16": lambda path: np.savez(path, x=SAMPLES.astype(np.float16)),
    "big-endian": lambda path: np.savez(path, x=SAMPLES.astype(">f4")),
    "Fortran order": lambda path: np.savez(path, x=np.asfortranarray(SAMPLES)),
    "all at once": lambda path: np.savez_compressed(path, np.asfortranarray(SAMPLES[:, 0], ">f8")),
    "no batch axis": lambda path: np.savez(path, x=SAMPLES[:, 0]),
    "upper-case key": lambda path: np.savez(path, X=SAMPLES),
    "arr_0": lambda path: np.savez(path, SAMPLES),
    "other keys too": lambda path: np.savez(path, notes=np.array([{}]), y=np.arange(5), x=SAMPLES),
    "npy": lambda path: save_npy(path, SAMPLES),
    "npy 3.0": lambda path: save_npy(path, np.asfortranarray(SAMPLES), (3, 0)),
    "folder": save_folder,
}


@pytest.mark.parametrize("how", DATA)
def test_data_however_it_was_saved(how, echo, tmp_path):
    path = tmp_path / "mes données.npz"
    DATA[how](path)
    assert_identical([SAMPLES], echo.run(path), how)


def test_one_call_gains_no_axis(echo, tmp_path):
    for array in (SAMPLES[0], SAMPLES[0, 0], np.asfortranarray(SAMPLES[0])):
        np.savez(tmp_path / "x.npz", x=array)
        assert_identical([SAMPLES[0]], echo.run(tmp_path / "x.npz"), "one call")


WRONG_DATA = {
    "NHWC": ({"x": np.moveaxis(SAMPLES, -3, -1)}, "NHWC", "moveaxis(array, -1, -3)"),
    "key": ({"images": SAMPLES}, "'images'", "x=..."),
    "shape": ({"x": SAMPLES[..., :5]}, "(5, 1, 3, 12, 5)", "(1, 3, 12, 16)"),
    "bytes": ({"x": SAMPLES.astype(np.uint8)}, "uint8", "astype(numpy.float32)"),
    "complex": ({"x": SAMPLES.astype(np.complex64)}, "<c8", "float32"),
    "objects": ({"x": np.array([{}])}, "never unpickles", "float32"),
    "nothing": ({"x": SAMPLES[:0]}, "no samples", "at least one"),
}


@pytest.mark.parametrize("how", WRONG_DATA)
def test_wrong_data_gets_the_cause_and_the_cure(how, echo, tmp_path):
    arrays, cause, cure = WRONG_DATA[how]
    np.savez(tmp_path / "x.npz", **arrays)
    output = tmp_path / "out.npz"
    message = wick("run", echo.path, "--input", tmp_path / "x.npz", "-o", output, status=1).stderr
    assert cause in message and cure in message and not output.exists()


@pytest.mark.parametrize("order", "CF")
def test_memory_does_not_grow_with_the_samples(order, tmp_path):
    class Ends(nn.Module):
        def forward(self, x):
            return x[:, :: x.shape[1] - 1] + 0

    data = np.zeros((320, 1, 1 << 16), np.float32, order)  # 80 MiB
    data[:, 0, 0], data[:, 0, -1] = np.arange(len(data)), -np.arange(len(data))
    model = export(Ends(), [(torch.tensor(data[0]),)], tmp_path, dialects=("default",))["default"]
    program, output = compile_model(model, "cpu", tmp_path), tmp_path / "out.npz"
    np.savez(model.input, x=data)
    arguments = ("run", program.path, "--threads", "1", "--input", model.input, "-o", output)
    process = capped(*arguments, mebibytes=56)
    model.input.unlink()
    assert process.returncode == 0, process.stderr
    assert_identical([data[..., [0, -1]]], load_outputs(output), "streamed")


def photograph(width, height):
    coarse = Image.fromarray(RANDOM.integers(0, 256, (5, 7, 3), np.uint8))
    return coarse.resize((width, height), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("resize", ("crop", "stretch"))
def test_images_are_prepared_as_torchvision_does(resize, echo, tmp_path):
    folder = tmp_path / "photos"
    images = {
        "cat/exact.png": photograph(WIDTH, HEIGHT),
        "cat/grey.PNG": photograph(64, 100).convert("L"),
        "cat/palette.png": photograph(8, 6).convert("P"),
        "dog/alpha.png": photograph(101, 36).convert("RGBA"),
        "dog/photo é.JPG": photograph(160, 120),
    }
    mean, std, expected = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), []
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name)
        scale = max(HEIGHT / image.height, WIDTH / image.width)
        size = int(image.height * scale), int(image.width * scale)
        steps = [
            transforms.Resize(size if resize == "crop" else (HEIGHT, WIDTH)),
            transforms.CenterCrop((HEIGHT, WIDTH)),
            transforms.ToTensor(),
            transforms.Normalize(mean, std),
        ]
        expected.append(transforms.Compose(steps)(Image.open(folder / name).convert("RGB"))[None])
    (folder / "cat" / "Thumbs.db").write_text("stray")

    options = ("--image-mean", ",".join(map(str, mean)), "--image-std", ",".join(map(str, std)))
    (actual,) = echo.run(folder, "--image-resize", resize, *options)
    levels = np.abs(actual - np.stack(expected)).max(axis=(1, 2, 3, 4)) * 255 * min(std)
    # Resizing rounds once more or less, and two JPEG decoders differ by as much again.
    assert np.all(levels <= np.array([0, 1, 1, 1, 2]) + 0.01), levels
