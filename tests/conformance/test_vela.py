"""What Wick records of a target, and packs from Vela, against ExecuTorch's own."""

import pytest
from harness import stock
from harness.cli import U55, U65, U85, compile_model, wick
from harness.isolation import isolated
from harness.model import export


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Two inputs, two outputs and no weights: the corners of the container."""
    import torch

    class Mix(torch.nn.Module):
        def forward(self, x, y):
            return torch.maximum(x, y), torch.nn.functional.max_pool2d(x + y, 2)

    torch.manual_seed(0)
    calls = [(torch.randn(1, 3, 6, 6), torch.randn(1, 3, 6, 6)) for _ in range(16)]
    return export(Mix(), calls, tmp_path_factory.mktemp("mix"), dialects=("default",))["default"]


@pytest.mark.parametrize("target", (U55, U65, U85))
def test_the_delegate_is_executorchs(model, target, tmp_path):
    from executorch.backends.arm.arm_vela import vela_compile
    from executorch.backends.arm.ethosu import EthosUCompileSpec

    flag = "--optimise=Size"
    (partition,) = compile_model(model, target, tmp_path, "--vela-flag", flag).partitions
    # Without --keep, Vela starts lean.
    path = tmp_path / "lean.pte"
    data = ("--calibration", model.calibration, "--no-cache")
    wick("compile", model.path, "--target", target, *data, "--vela-flag", flag, "-o", path)
    program = stock.deserialize(path).program

    theirs = EthosUCompileSpec(target, extra_flags=[flag])
    expected = {spec.key: spec.value for spec in theirs._to_list()}
    (delegate,) = program.execution_plan[0].delegates
    recorded = {spec.key: bytes(spec.value) for spec in delegate.compile_specs}
    for key in ("tosa_spec", "compile_flags", "output_format", "target"):
        assert recorded[key] == expected[key]

    arguments = partition.read_bytes(), list(theirs.compiler_flags)
    packed = isolated("ExecuTorch's packer", lambda: vela_compile(*arguments).processed_bytes)
    assert stock.delegate_blobs(program) == [packed]
