"""The corners of arithmetic on an NPU: exact integers, other spellings, long axes, small rows."""

import json
from functools import partial

import numpy as np
import pytest
from harness import checks
from harness.cli import U55, U85
from harness.metrics import assert_identical, assert_sqnr, sqnr
from harness.model import Model, cached_folder, export
from operators import lists, suite

CASES = "arithmetic.txt"


def family_model(family, dialect="default"):
    dialects = ("default", "core") if family == "spellings" else ("default",)
    return Model(lists.family_folder(CASES, family, partial(export, dialects=dialects)), dialect)


def run_on_npu(model, target, folder, *options):
    program, outputs = checks.check_target(model, target, folder, *options, decibels=None)
    checks.assert_none_on_cpu(each for each in program.cpu_ops if not checks.is_int64_cast(each))
    return outputs


@pytest.mark.parametrize(
    "family, target", (("integers", U55), ("integers", U85), ("division", U85))
)
def test_integers_are_exact(family, target, tmp_path):
    model = family_model(family)
    outputs = run_on_npu(model, target, tmp_path)
    assert_identical(model.expected, outputs, "against PyTorch")


@pytest.mark.parametrize(
    "family, dialect, target, quant",
    (
        ("floats", "default", U55, "a8w8"),
        ("floats", "default", U55, "a16w8"),
        ("floats", "default", U85, "a16w8"),
        ("spellings", "default", U55, "a8w8"),
        ("spellings", "core", U55, "a16w8"),
        ("spellings", "core", U85, "a8w8"),
        ("long", "default", U55, "a16w8"),
        ("long", "default", U85, "a8w8"),
    ),
)
def test_quantized(family, dialect, target, quant, tmp_path):
    model = family_model(family, dialect)
    outputs = run_on_npu(model, target, tmp_path, "--quant", quant, "--effort", "fast")
    owners = json.loads((model.folder / "owners.json").read_text())
    code = {case.name: case.code for case in lists.families(CASES)[family]}
    for owner, want, got in zip(owners, model.expected, outputs, strict=True):
        assert_sqnr([want], [got], code[owner], suite.MIN_SQNR)


@pytest.mark.parametrize("family", ("integers", "division", "floats"))
def test_tosa_fp(family, tmp_path):
    checks.check_tosa_fp(family_model(family), tmp_path)


def rows_model():
    """Rows of int16, which are exact as floats, in sizes that halve from 2^14 down to 2^4."""

    def fill(folder):
        import torch
        import torch.nn.functional as F

        class Rows(torch.nn.Module):
            def forward(self, rows, sizes):
                rows, short = rows.float(), rows[:, :10].float()
                return (
                    F.layer_norm(rows, rows.shape[-1:]),
                    F.rms_norm(rows, rows.shape[-1:]),
                    F.normalize(rows) * 20,
                    rows / sizes.float(),
                    (short / 2048).softmax(-1),
                    (rows / 16384).softmax(-1),
                    (rows / 2048).log_softmax(-1),
                )

        torch.manual_seed(0)
        sizes = 2.0 ** torch.arange(14, 3, -1)[:, None]
        signs = (-1) ** torch.arange(len(sizes))[:, None]
        calls = [
            (((torch.rand(11, 384) * 2 - 1) * sizes).short(), (signs * sizes * 0.9).short())
            for _ in range(8)
        ]
        export(Rows(), calls, folder, dialects=("default",))

    return Model(cached_folder("arithmetic-rows", 1, fill))


@pytest.mark.parametrize("quant, decibels", (("a8w8", 30), ("a16w8", 50)))
def test_every_row_is_accurate_whatever_its_size(quant, decibels, tmp_path):
    model = rows_model()
    outputs = run_on_npu(model, U55, tmp_path, "--quant", quant)
    # A row need not be more precise than one step of the input.
    with np.load(model.input) as data:
        one_step = 20 * np.log10(data["rows"].astype(float).std((0, 2)))
    for index, (want, got) in enumerate(zip(model.expected, outputs, strict=True)):
        rows = np.array([sqnr(want[:, row], got[:, row]) for row in range(want.shape[1])])
        assert all(rows > np.minimum(decibels, one_step)), f"output {index}: {rows.round()} dB"
