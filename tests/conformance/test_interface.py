"""--io, --layout, --input-mean, --input-std and --sram-budget."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from harness import checks
from harness.cli import U55, compile_model, wick
from harness.metrics import assert_close, assert_identical, assert_sqnr
from harness.model import Model, cached_folder, export
from harness.paths import shared

STATISTICS = {
    "bytes": ([127.5], [127.5], 1),
    "torchvision": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225], 255),
}


def camera_frames():
    return np.random.default_rng(0).integers(0, 256, (16, 1, 12, 16, 3), np.uint8)


def fill(kind, folder):
    import torch

    mean, std, full = STATISTICS[kind]
    normalised = (camera_frames() / full - mean) / std
    calls = [(torch.tensor(x.transpose(0, 3, 1, 2).copy()).float(),) for x in normalised]
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(8, 2, 1)
    export(torch.nn.Sequential(*layers).eval(), calls, folder, dialects=("default",))


@cache
def camera_model(kind):
    key = Path(__file__).read_text()
    return Model(cached_folder(f"camera-{kind}", key, lambda folder: fill(kind, folder)))


@pytest.mark.parametrize("dtype", ("int8", "uint8"))
def test_integer_nhwc_io_gives_the_float_programs_results(dtype, tmp_path):
    model = Model(shared("cases/nearest-upsample-neck"))
    plain = compile_model(model, U55, tmp_path, "--layout", "nhwc")
    program = compile_model(model, U55, tmp_path, "--io", dtype, "--layout", "nhwc")
    assert_identical(plain.run(model.input), program.run(model.input), "converted by wick run")

    # As a firmware would: by the scales in the file alone.
    ports, raw = program.ports, {}
    limits = np.iinfo(dtype)
    with np.load(model.input) as data:
        for port in ports["inputs"]:
            levels = np.rint(data[port["name"]] / port["scale"]) + port["zero_point"]
            levels = levels.clip(limits.min, limits.max).astype(dtype)
            raw[port["name"]] = levels.transpose(0, 2, 3, 1)
    np.savez(tmp_path / "raw.npz", **raw)
    outputs = program.run(tmp_path / "raw.npz")
    assert [array.dtype for array in outputs] == [np.dtype(dtype)] * 2
    reals = [
        np.float32((array.astype(int) - port["zero_point"]) * port["scale"]).transpose(0, 3, 1, 2)
        for array, port in zip(outputs, ports["outputs"], strict=True)
    ]
    assert_sqnr(model.expected, reals, "raw integers against PyTorch", 30)


def test_a_setting_by_name_wins(tmp_path):
    model = Model(shared("cases/nearest-upsample-neck"))
    options = "--io", "output_1=float", "--io", "int8", "--layout", "output_0=nhwc"
    outputs = compile_model(model, U55, tmp_path, *options).ports["outputs"]
    assert [(port["dtype"], port["shape"]) for port in outputs] == [
        ("i8", [1, 8, 10, 8]),
        ("f32", [1, 8, 4, 5]),
    ]


@pytest.mark.parametrize("kind", STATISTICS)
@pytest.mark.parametrize("target", ("cpu", U55))
def test_a_folded_mean_takes_a_cameras_bytes(kind, target, tmp_path):
    model = camera_model(kind)
    mean, std = (",".join(map(str, numbers)) for numbers in STATISTICS[kind][:2])
    options = "--input-mean", mean, "--input-std", std, "--layout", "input=nhwc"
    program = compile_model(model, target, tmp_path, *options)
    np.save(tmp_path / "frames.npy", camera_frames())
    outputs = program.run(tmp_path / "frames.npy")
    if target == "cpu":
        assert_close(model.expected, outputs, "raw bytes against PyTorch")
        return
    checks.assert_none_on_cpu(program.cpu_ops)
    assert_sqnr(model.expected, outputs, "raw bytes against PyTorch", 30)
    shutil.copy(model.path, tmp_path)
    np.savez(tmp_path / "calibration.npz", input=camera_frames())
    again = compile_model(Model(tmp_path), target, tmp_path, *options)
    assert_sqnr(outputs, again.run(tmp_path / "frames.npy"), "calibrated on raw bytes", 40)


@pytest.mark.parametrize(
    "options, message",
    [
        (("--io", "int7"), "takes one of float, int8"),
        (("--io", "y=int8"), "names none of input, output_0"),
        (("--input-mean", "1,2"), "one number, or 3"),
        (("--input-std", "0"), "cannot be 0"),
    ],
)
def test_wrong_settings_are_usage_errors(options, message, tmp_path):
    arguments = "compile", camera_model("bytes").path, "--target", U55, "-o", tmp_path / "m.pte"
    assert message in wick(*arguments, *options, status=2).stderr


def test_an_sram_budget_is_met_or_refused(tmp_path):
    model = Model(shared("models/mobilenet-vww"))
    options = "--io", "int8", "--layout", "nhwc"

    def sram(program):
        return program.report["npu"]["sram_bytes"] + program.report["memory"]["arena_bytes"]

    free = compile_model(model, U55, tmp_path, *options)
    budget = sram(free) - 4096
    tight = compile_model(model, U55, tmp_path, *options, "--sram-budget", budget)
    assert sram(tight) <= budget
    assert tight.report["npu"]["cycles"] > free.report["npu"]["cycles"]

    output = tmp_path / "m.pte"
    arguments = "--target", U55, "--calibration", model.calibration, "-o", output
    refusal = wick("compile", model.path, *arguments, "--sram-budget", "100K", status=1).stderr
    assert "input 'x': f32<1x3x96x96>, 110592 bytes" in refusal and "layer '" in refusal
    assert not output.exists()
