"""Wick's own programs on the emulator, on every size of U55 and U65."""

from functools import partial

import pytest
from harness import reference
from harness.cli import U55, U85, compile_model, wick
from harness.metrics import assert_identical
from harness.model import Model
from harness.paths import ROOT, shared
from npu.vela import setups_for

# The one that is left out cannot be compiled for an NPU, by design.
FOLDERS = [
    f"{kind}/{folder.name}"
    for kind in ("models", "cases")
    for folder in sorted(shared(kind).iterdir())
    if folder.is_dir() and folder.name != "int64-buffer-too-large"
]
DIGITS = Model(ROOT / "examples" / "digits")


@pytest.mark.parametrize("name", FOLDERS)
def test_every_size_equals_the_reference_model(name, thorough, tmp_path):
    model, expected = Model(shared(name)), {}
    for setup in setups_for(name, thorough):
        options = ["--memory-mode", setup.memory_mode]
        options += ["--vela-flag=--optimise=Size"] * setup.least_sram
        program = compile_model(model, setup.accelerator, tmp_path, *options)
        tosa = tuple(path.read_bytes() for path in program.partitions)
        if tosa not in expected:
            twin = compile_model(model, setup.accelerator, tmp_path, *options, "--delegate", "tosa")
            assert tosa == tuple(path.read_bytes() for path in twin.partitions)
            expected[tosa] = model.feed(partial(reference.run_program, twin.path))
        assert_identical(expected[tosa], program.run(model.input), f"the emulator for {setup}")


@pytest.mark.parametrize("name", ["cases/streaming-conv-state", "cases/state-read-later"])
def test_verify_runs_the_calibration_samples(name, tmp_path):
    model = Model(shared(name))
    files = "--calibration", model.calibration, "-o", tmp_path / "model.pte"
    process = wick("compile", model.path, "--target", "ethos-u65-512", "--verify", *files)
    assert "the NPU binary equals its TOSA" in process.stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--target", U85), 1, "--delegate tosa"),
        (("--target", "tosa-int"), 2, "needs an Ethos-U target"),
        (("--target", U55, "--delegate", "tosa"), 2, "no --delegate tosa"),
    ],
)
def test_verify_needs_a_binary_that_can_be_emulated(options, status, message, tmp_path):
    files = "--calibration", DIGITS.calibration, "-o", tmp_path / "model.pte"
    assert (
        message in wick("compile", DIGITS.path, "--verify", *options, *files, status=status).stderr
    )
    assert not (tmp_path / "model.pte").exists()


def test_running_a_u85_program_points_to_tosa(tmp_path):
    program = compile_model(DIGITS, U85, tmp_path)
    files = "--input", DIGITS.calibration, "-o", tmp_path / "output.npz"
    assert "compile with --delegate tosa" in wick("run", program.path, *files, status=1).stderr
