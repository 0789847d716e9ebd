"""The harness itself, on programs that ExecuTorch made: its checks must be able to fail."""

from unittest import SkipTest

import numpy as np
import pytest
from harness import paths, reference, stock
from harness.docs import read_section
from harness.metrics import assert_close, assert_identical, assert_sqnr, sqnr
from harness.model import import_file, run_eagerly


def test_missing_shared_models_skip_a_test_but_fail_ci(monkeypatch, tmp_path):
    monkeypatch.setattr(paths, "SHARED", tmp_path / "absent")
    monkeypatch.delenv("WICK_REQUIRE_SHARED", raising=False)
    with pytest.raises(SkipTest, match="set WICK_SHARED"):
        paths.shared(*paths.shared_folders("models"))
    monkeypatch.setenv("WICK_REQUIRE_SHARED", "1")
    with pytest.raises(BaseException, match="set WICK_SHARED") as raised:
        paths.shared(*paths.shared_folders("models"))
    assert raised.type is AssertionError


def test_comparisons_notice_differences():
    want = [np.array([1.0, -2.0, np.inf], np.float32)]
    assert sqnr([3, 4], [3, 4.5]) == pytest.approx(20)
    assert_close(want, [want[0] * np.float32(1 + 1e-6)], "rounding")
    for wrong in ([1.01, -2, np.inf], [np.nan, -2, np.inf], [1, -2, 9], [1, -2]):
        got = [np.array(wrong, np.float32)]
        for compare in (assert_close, assert_identical, lambda *both: assert_sqnr(*both, 60)):
            with pytest.raises(AssertionError, match="output_0"):
                compare(want, got, "a fault")


def test_a_mixed_program_with_state_runs_on_the_oracles(tmp_path):
    import torch
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
    from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    class Mixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(2, 3))

        def forward(self, x):
            self.total.add_(torch.atan2(x * x, self.total))
            return self.total * x

    torch.manual_seed(0)
    calls = [(torch.randn(2, 3),) for _ in range(3)]
    edge = to_edge_transform_and_lower(
        torch.export.export(Mixed(), calls[0]),
        partitioner=[TOSAPartitioner(TosaCompileSpec("TOSA-1.0+FP"))],
    )
    config = ExecutorchBackendConfig(passes=[InitializedMutableBufferPass(["total"])])
    path = tmp_path / "mixed.pte"
    path.write_bytes(edge.to_executorch(config).buffer)
    assert stock.instructions(path).count("TOSABackend") == 2

    results = reference.run_program(path, [[x.numpy()] for (x,) in calls])
    for want, got in zip(run_eagerly(Mixed(), calls), results, strict=True):
        assert_close(want, got, "the oracles against PyTorch")
    with pytest.raises(AssertionError, match="TOSABackend"):
        stock.run(path, [[calls[0][0].numpy()]])


def test_the_readme_has_the_benchmarks_figures():
    headlines = import_file(paths.ROOT / "bench/headlines.py").headlines()
    assert read_section(paths.ROOT / "README.md", "headlines") == headlines, (
        "run bench/headlines.py"
    )
