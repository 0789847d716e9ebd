"""State over many consecutive calls, and when a write to it happens in place."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from harness import checks, stock
from harness.cli import U55, U85, compile_model
from harness.metrics import assert_close, assert_sqnr
from harness.model import DIALECTS, Model, cached_folder, export
from harness.paths import shared

SHARED = ("state-index-put", "state-index-put-core", "state-read-later", "streaming-conv-state")
OWN = ("KeyValueCache", "LeakyIntegrator", "StreamingGru", "DelayLines", "Counter")
CALLS = 48


def longer(name, folder):
    """A case of shared/cases over more calls than it comes with, judged by PyTorch."""
    import torch

    model = Model(shared(f"cases/{name}"))
    with np.load(model.calibration) as file:
        arrays = [torch.tensor(file[key]) for key in model.input_ranks()]
    calls = list(zip(*arrays, strict=True))
    # Calibration sees every call, as some of these states grow without bound.
    export(torch.export.load(model.path).module(), calls * 3, folder, dialects=())
    (folder / "model.pt2").write_bytes(model.path.read_bytes())


def own(name, folder):
    import torch
    from networks import stateful

    torch.manual_seed(0)
    module = getattr(stateful, name)().eval()
    calls = [module.inputs(step) for step in range(4 * CALLS)]
    export(module, calls[:CALLS], folder, calls[CALLS:])


@cache
def stateful_model(name, dialect="default"):
    here = Path(__file__)
    key = here.read_text(), (here.parent / "networks" / "stateful.py").read_text()
    fill = longer if name in SHARED else own
    return Model(cached_folder(f"state-{name}", key, lambda folder: fill(name, folder)), dialect)


every_model = pytest.mark.parametrize(
    "name, dialect",
    [(name, "default") for name in SHARED] + [(name, each) for name in OWN for each in DIALECTS],
)


@every_model
def test_float(name, dialect, tmp_path):
    checks.check_cpu(stateful_model(name, dialect), tmp_path)
    checks.check_cpu(stateful_model(name, dialect), tmp_path, "--no-reinplace")


@every_model
@pytest.mark.parametrize("target", (U55, U85))
def test_quantized(name, dialect, target, tmp_path):
    model = stateful_model(name, dialect)
    _, outputs = checks.check_target(model, target, tmp_path)
    late = [[array[-CALLS // 4 :] for array in arrays] for arrays in (model.expected, outputs)]
    assert_sqnr(*late, "the last calls against PyTorch", checks.MIN_SQNR)


@pytest.mark.parametrize("target", (U55, U85))
def test_state_beside_the_npu_is_held_as_integers(target, tmp_path):
    model = stateful_model("streaming-conv-state")
    calls = stock.instructions(compile_model(model, target, tmp_path).path)
    # One for the model's input and one for its output: none for the state.
    assert sum(name in stock.BORDER_OPERATORS for name in calls) == 2


@pytest.mark.parametrize("name", ("state-index-put", "state-index-put-core"))
def test_index_put_on_state_is_in_place(name, tmp_path):
    program = compile_model(stateful_model(name), "cpu", tmp_path)
    calls = stock.instructions(program.path)
    assert "aten::index_put_" in calls and "aten::copy_" not in calls
    ((result,),) = stock.run(program.path, [[np.array([0]), np.array([1], np.float32)]])
    assert result.tolist() == [1, 0, 0, 0, 0]

    program = compile_model(stateful_model(name), "cpu", tmp_path, "--no-reinplace")
    assert "aten::index_put_" not in stock.instructions(program.path)


def test_index_put_stays_out_of_place_when_the_old_value_is_read(tmp_path):
    program = compile_model(stateful_model("state-read-later"), "cpu", tmp_path)
    assert "aten::index_put_" not in stock.instructions(program.path)


def test_index_put_leaves_a_users_input_alone(tmp_path):
    import torch

    class Put(torch.nn.Module):
        def forward(self, x, where, values):
            return x.index_put((where,), values)

    calls = [(torch.zeros(5), torch.tensor([2]), torch.ones(1))]
    model = export(Put(), calls, tmp_path, dialects=("default",))["default"]
    assert "aten::index_put_" not in stock.instructions(checks.check_cpu(model, tmp_path).path)


def test_state_is_reset_between_files(tmp_path):
    model, data = stateful_model("LeakyIntegrator"), tmp_path / "data"
    data.mkdir()
    for name in ("a.npz", "b.npz"):
        (data / name).write_bytes(model.input.read_bytes())
    twice = [np.concatenate([array, array]) for array in model.expected]
    assert_close(twice, compile_model(model, "cpu", tmp_path).run(data), "two files")
