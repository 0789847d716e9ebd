"""What a model means: aliasing, state, control flow and dynamic shapes, judged by eager PyTorch."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness.cli import compile_model, wick
from harness.metrics import assert_close
from harness.model import DIALECTS, Model, export, import_file, run_eagerly
from random_graphs.writes import WriteWriter
from torch import nn
from torch._higher_order_ops import map as torch_map
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim

# PyTorch warns of any weight that is a view, and saves it well.
pytestmark = pytest.mark.filterwarnings("ignore:No complete tensor")


class Case(nn.Module):
    """Gives a function some weights and state, as `m`."""

    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.function, self.linear, self.plain = function, nn.Linear(4, 4), torch.ones(4)
        self.a, self.b = nn.Buffer(torch.randn(3, 4)), nn.Buffer(torch.randn(4, 3).t())
        self.head = nn.Buffer(torch.tensor(0), persistent=False)
        self.tied = nn.Buffer(torch.zeros(4))
        self.inner = nn.Module()
        self.inner.tied = self.tied

    def forward(self, x):
        return self.function(self, x)


def copies_or_views(m, x):
    y = x * 2
    same = (
        y.reshape(2, 6),
        y.t().reshape(2, 2, 3),
        y.contiguous(),
        y.float(),
        F.dropout(y, 0.5, False),
    )
    other = y.t().reshape(12), y.t().contiguous(), y.to(copy=True), y.clone(), y + 0, y.long()
    image = y.view(1, 2, 2, 3).contiguous(memory_format=torch.channels_last)
    sums = torch.einsum("ab->ba", y), torch.einsum("ab->b", y[:1])
    y.add_(1)
    return *same, *other, image, *sums


def in_place_spellings(m, x):
    y, z = x.clone(), torch.empty(3, 4)
    y[0] = 1
    y[:, 1].zero_()
    y[y > 1] = -2.0
    torch.add(x, y, out=z)
    z.t_().unsqueeze_(0)
    z[0, 1] *= 3
    mask = x > 0
    mask &= y < 1
    mask |= y == 0
    count = (x * 10).long()
    count <<= 1
    count //= 3
    count %= 5
    return y, z, mask, count, x.clone().gt_(0), torch.slice_copy(y, 0, 1), y.neg_()


def views_without_an_inverse(m, x):
    row = x[0].clone()
    wide = row.expand(3, 4)
    wide[1, :2].mul_(2)
    m.a.diagonal(1).add_(x[:, 0])
    windows = m.a.unfold(1, 2, 2)
    windows[0, 1].mul_(-1)
    m.b.as_strided((2, 2), (1, 3), 1).add_(1)
    grid, _ = torch.meshgrid(row, x[1], indexing="ij")
    row.add_(1)
    return wide + 0, windows + 0, m.b + 0, grid + 0


def swapped_state(m, x):
    old = m.a.clone()
    m.a.copy_(m.b)
    m.b.copy_(old + x)
    return old, m.a[0]


def reassigned_state(m, x):
    m.a = torch.cat([m.a[1:], x[:1]])
    return m.a.sum(0)


def written_input(m, x):
    x[1].mul_(2)
    return x + 1


def written_parameter(m, x):
    with torch.no_grad():
        m.linear.bias.add_(1)
    return m.linear(x)


def tied_state(m, x):
    m.tied.add_(x[0])
    return m.inner.tied * 2


def written_literal(m, x):
    y = torch.tensor([1.0, 2, 3, 4])
    y += x[0]
    zeros = torch.zeros(4)
    zeros[2] = 5
    return y, x * zeros


def ring_buffer(m, x):
    m.a[m.head] = x[0]
    position = m.head.item()
    torch._check(position >= 0)
    torch._check(position < 3)
    m.b.narrow(1, position, 2).add_(x[:, :2])
    m.head.copy_((m.head + 1) % 3)
    return m.a + m.b, m.b.select(1, position + 1) * position


def blocks(m, x):
    with torch.no_grad():
        m.a.add_(x)
        row = m.b[0]
    row.mul_(0.5)
    with torch.autocast("cpu", enabled=False):
        y = m.linear(m.a)
    return y + m.b


def branches(m, x):
    def nested(x):
        return torch.cond(x[0, 0] > 0, torch.sin, torch.cos, (x,))

    m.a.add_(x)
    return torch.cond(x.sum() > 0, lambda x: m.linear(x).relu_() + m.a, nested, (x,))


def loop(m, x):
    def body(count, y):
        return count + 1, m.linear(y).tanh() + x

    limit = (x[0] > 0).sum()
    return while_loop(lambda count, y: count < limit, body, (torch.tensor(0), x.clone()))


def unrolled(m, x):
    total, sums = scan(lambda sum, row: (sum + row, sum * row), torch.zeros(4), x)
    return total, sums, torch_map(lambda row, other: row.sin() + other, x, total)


def statistics_of_the_input(m, x):
    return F.batch_norm(x, None, None, training=True), F.instance_norm(m.linear(x)[None])


def dead_code(m, x):
    torch.linalg.eigvals(x[:, :3]), x[x > 0]
    return x + 1


BOTH_DIALECTS = (
    copies_or_views,
    in_place_spellings,
    views_without_an_inverse,
    swapped_state,
    reassigned_state,
    written_input,
    written_literal,
    ring_buffer,
    blocks,
    branches,
    loop,
    statistics_of_the_input,
)
# PyTorch cannot decompose most of these.
DEFAULT_DIALECT = (written_parameter, tied_state, unrolled, dead_code)


def assert_means(models, folder):
    for dialect, model in models.items():
        for options in ((), ("--no-reinplace",)):
            program = compile_model(model, "cpu", folder, *options)
            assert_close(model.expected, program.run(model.input), f"{dialect} {options}")


@pytest.mark.parametrize("function", BOTH_DIALECTS + DEFAULT_DIALECT, ids=lambda f: f.__name__)
def test_meaning(function, tmp_path):
    module = Case(function).eval().requires_grad_(False)
    calls = [(torch.randn(3, 4),) for _ in range(8)]
    dialects = DIALECTS if function in BOTH_DIALECTS else ("default",)
    assert_means(export(module, calls, tmp_path, dialects=dialects), tmp_path)


class RareViews(WriteWriter):
    """Adds the views that have no plain inverse, and the operators that only sometimes copy."""

    def view(self, x, shape):
        if self.pick(True, False, False):
            return super().view(x, shape)
        axis, other = (self.random.randrange(len(shape)) for _ in range(2))
        self.define(
            self.pick(
                f"{x}.diagonal({self.pick(0, 1, -1)}, {axis}, {other})",
                f"{x}.expand({[2, *shape]})[1]",
                f"{x}.unfold({axis}, 2, 2)",
                f"{x}.as_strided([{shape[axis]}], [{self.value(x).stride(axis)}])",
                f"{x}[...].transpose_({axis}, {other})",
                f"{x}.flatten({min(axis, other)}, {max(axis, other)})",
                f"{x}.reshape_as({x}.mT)",
                f"{x}.float().ravel()",
                f"{x}[None].contiguous(memory_format=torch.channels_last)",
                f"{x}[None].to(memory_format=torch.channels_last)",
                f"{x}.to(memory_format=torch.contiguous_format)",
                f"torch.einsum('{self.pick('a...->...a', 'a...->...', '...ba')}', {x})",
                f"torch.cat([{x}]).flip({axis})",
                f"{x}.repeat({[1] * len(shape)})",
            )
        )


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, _, end = metafunc.config.getoption("seeds").partition(":")
        metafunc.parametrize("seed", range(int(first), int(end or int(first) + 1)))


def test_random_writes_through_rare_views(seed, tmp_path):
    writer = RareViews(seed)
    (tmp_path / "model.py").write_text(writer.source())
    module = import_file(tmp_path / "model.py").Random().eval()
    module.load_state_dict(writer.members)
    assert_means(export(module, writer.calls[:3], tmp_path, dialects=("default",)), tmp_path)


def saved(module, example, folder, decompose=False, **options):
    program = torch.export.export(copy.deepcopy(module), example, **options)
    model = Model(folder)
    torch.export.save(program.run_decompositions() if decompose else program, model.path)
    return model


def refusal(model, *options, status=1):
    output = model.folder / "refused.pte"
    process = wick("compile", model.path, "--target", "cpu", *options, "-o", output, status=status)
    assert not output.exists()
    return process.stderr


def assert_runs_like(module, model, inputs, *options):
    data = model.folder / "data.npz"
    np.savez(data, **{name: tensor.numpy() for name, tensor in inputs.items()})
    (expected,) = run_eagerly(module, [tuple(inputs.values())])
    assert_close(expected, compile_model(model, "cpu", model.folder, *options).run(data), "eager")


def test_arguments_and_results_that_are_not_tensors(tmp_path):
    class Mixed(nn.Module):
        def forward(self, x, times, extra, unused=None):
            return {"sum": x * times + extra["y"], "nothing": None, "count": 3, "same": x}

    x, y = torch.randn(2), torch.randn(2)
    model = saved(Mixed(), (x, 5, {"y": y}), tmp_path)
    np.savez(model.input, x=x.numpy(), extra_y=y.numpy())
    outputs = compile_model(model, "cpu", tmp_path).run(model.input)
    assert_close([(x * 5 + y).numpy(), np.array(3), x.numpy()], outputs, "eager")


def test_a_written_attribute_is_state_with_a_warning(tmp_path):
    module, x = Case(lambda m, x: x + m.plain.mul_(2)), torch.randn(2, 4)
    model = saved(module, (x[0],), tmp_path)
    np.savez(model.input, x=x.numpy())
    program, loaded = compile_model(model, "cpu", tmp_path), torch.export.load(model.path).module()
    assert "'plain' is written but is not a buffer" in program.stderr
    assert_close([np.stack([loaded(row).numpy() for row in x])], program.run(model.input), "loaded")


def test_autocast_is_computed_in_float32(tmp_path):
    def mixed(m, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return m.linear(x).float()

    x = torch.randn(3, 4)
    model = saved(Case(mixed).eval(), (x,), tmp_path)
    assert_runs_like(Case(lambda m, x: m.linear(x)), model, {"x": x})


class Dynamic(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, 2)

    def forward(self, x, bias):
        y = self.conv(x) + bias[::2, None, None, None]
        return y.reshape(x.shape[0] * 2, -1) / x.shape[2] ** 0.5, y[:, :, : y.shape[2] // 2]


def test_dynamic_shapes(tmp_path):
    module, batch = Dynamic().eval(), Dim("batch", max=8)
    shapes = {"x": {0: batch, 2: Dim.AUTO}, "bias": {0: 2 * batch}}
    model = saved(
        module, (torch.randn(2, 3, 16, 9), torch.randn(4)), tmp_path, dynamic_shapes=shapes
    )
    for count, height in ((1, 16), (5, 23)):
        inputs = {"x": torch.randn(count, 3, height, 9), "bias": torch.randn(2 * count)}
        assert_runs_like(module, model, inputs, "--input-shape", f"x={count}x3x{height}x9")

    assert "--input-shape x=2x3x16x9 --input-shape bias=4" in refusal(model)
    for shapes, message in (
        (["x=9x3x16x9"], "at most 8"),
        (["x=2x3x16x10"], "fixed at 9"),
        (["x=2x3x16"], "has 4 axes"),
        (["x=2x3x16x9", "bias=6"], "tied to other sizes"),
        (["y=2"], "'x', 'bias'"),
        (["x=2x-3"], "not a shape"),
    ):
        options = [word for shape in shapes for word in ("--input-shape", shape)]
        assert message in refusal(model, *options, status=2)


def test_a_shape_that_takes_another_branch_is_not_silent(tmp_path):
    module = Case(lambda m, x: x + 1 if x.shape[0] % 2 == 0 else x - 1)
    model = saved(module, (torch.randn(4),), tmp_path, dynamic_shapes=({0: Dim.AUTO},))
    assert "assumed" not in compile_model(model, "cpu", tmp_path, "--input-shape", "6").stderr
    assert "assumed" in compile_model(model, "cpu", tmp_path, "--input-shape", "5").stderr


@pytest.mark.parametrize("decompose", (False, True))
@pytest.mark.parametrize("layer", (nn.BatchNorm1d(4), nn.Dropout(), nn.Dropout1d()), ids=str)
def test_training_mode_is_refused(layer, decompose, tmp_path):
    message = refusal(saved(nn.Sequential(layer), (torch.randn(2, 4, 3),), tmp_path, decompose))
    assert "model.eval()" in message and "layer '0'" in message


@pytest.mark.parametrize("decompose", (False, True))
def test_a_batch_norm_without_statistics_is_not_folded(decompose, tmp_path):
    module = nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2, track_running_stats=False)).eval()
    message = refusal(saved(module, (torch.randn(1, 1, 3, 3),), tmp_path, decompose))
    assert "no running statistics" in message and "eval()" not in message


def test_unknown_operators_are_listed_together(tmp_path):
    module = Case(lambda m, x: (torch.pinverse(x), torch.pinverse(-x), torch.linalg.qr(x).R))
    message = refusal(saved(module, (torch.randn(2, 2),), tmp_path))
    for part in ("2 unsupported", "pinverse", "and 1 more", "linalg_qr", "test_import.py:"):
        assert part in message


def test_a_shape_that_depends_on_data_is_refused(tmp_path):
    model = saved(Case(lambda m, x: x[:, x[0] > 0]), (torch.randn(2, 4),), tmp_path)
    assert "depends on the data" in refusal(model)


def test_overlapping_state_is_refused(tmp_path):
    def overlapping(m, x):
        m.a.add_(x)
        return m.row * 2

    module = Case(overlapping)
    module.row = nn.Buffer(module.a[1])
    assert "shares memory with 'row'" in refusal(saved(module, (torch.randn(3, 4),), tmp_path))


def test_overlapping_windows_are_read_but_not_followed_through_writes(tmp_path):
    def before(m, x):
        total = m.a.unfold(1, 3, 1).sum(1)
        m.a.add_(x)
        return total

    def after(m, x):
        windows = m.a.unfold(1, 3, 1)
        m.a.add_(x)
        return windows.sum(1)

    def through(m, x):
        m.a.unfold(1, 3, 1)[0, 1].zero_()
        return m.a + x

    x = torch.randn(3, 4)
    assert_runs_like(Case(before), saved(Case(before), (x,), tmp_path), {"x": x})
    assert "cannot follow" in refusal(saved(Case(after), (x,), tmp_path))
    assert "cannot write through" in refusal(saved(Case(through), (x,), tmp_path))


def test_complex_numbers_are_never_taken_for_pairs_of_reals(tmp_path):
    for function, message in (
        (lambda m, x: torch.view_as_real(torch.view_as_complex(x).tan()), "on complex numbers"),
        (lambda m, x: x + torch.ones(2, dtype=torch.complex64).imag, "on complex numbers"),
        (lambda m, x: torch.view_as_complex(x), "view_as_"),
    ):
        assert message in refusal(saved(Case(function), (torch.randn(3, 2),), tmp_path))


@pytest.mark.parametrize("start", (0.0, 1.0))
def test_a_librarys_cache_draws_a_warning_unless_it_is_blank(start, tmp_path):
    cache = torch.full((3, 4), start)
    module = Case(lambda m, x: cache.index_copy_(0, torch.arange(1), x).sum(0))
    printed = compile_model(saved(module, (torch.randn(1, 4),), tmp_path), "cpu", tmp_path).stderr
    assert ("is written but is not a buffer" in printed) == bool(start)


def test_an_attribute_that_is_overwritten_first_draws_no_warning(tmp_path):
    model = saved(Case(lambda m, x: m.plain.copy_(x) * 2), (torch.randn(4),), tmp_path)
    assert "warning" not in compile_model(model, "cpu", tmp_path).stderr


def test_warnings_of_one_kind_are_one(tmp_path):
    class Caches(nn.Module):
        def __init__(self):
            super().__init__()
            self.kept = [torch.ones(2) for _ in range(6)]

        def forward(self, x):
            return sum(each.add_(x) for each in self.kept)

    printed = compile_model(saved(Caches(), (torch.randn(2),), tmp_path), "cpu", tmp_path).stderr
    assert printed.count("warning") == 1 and "likewise 5 more" in printed


def test_layers_keep_their_paths_when_forward_was_rebound(tmp_path):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.act = nn.Conv2d(2, 2, 1), nn.Tanh()
            self.forward = self.fused

        def fused(self, x):
            return self.act(self.conv(x))

    model = saved(nn.Sequential(Block(), Block()), (torch.randn(1, 2, 3, 3),), tmp_path)
    text = wick("opt", model.path, "--origins", "--target", "cpu").stdout
    assert all(f'"{path}"' in text for path in ("0.conv", "0.act", "1.conv", "1.act"))
