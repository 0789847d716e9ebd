"""The corners of a program's interface, state and control flow, on both runtimes."""

import pytest
import torch
from harness import checks, stock
from harness.model import export


class Ports(torch.nn.Module):
    """Returns an input, a constant, one value twice, and an empty tensor; ignores an input."""

    def forward(self, x, where):
        y = x.abs()
        return x, torch.arange(3.0), y, y, y.view(2, 3), x[:0]


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("a", torch.arange(6.0))
        self.register_buffer("b", -torch.arange(6.0))


class Swap(Stateful):
    def forward(self, x, where):
        old = self.a.clone()
        self.a.copy_(self.b)
        self.b.copy_(old)
        return old, self.a + x


class PutFromTheEnd(Stateful):
    def forward(self, x, where):
        self.a[where] = x[:1]
        self.a[torch.tensor([-2])] = x[1:2]
        return self.a


class WritesItsInput(Stateful):
    def forward(self, x, where):
        old = x * 2
        x[where] = self.a[3:4]
        return old, x


class Branches(Stateful):
    def forward(self, x, where):
        kept = torch.cond(where > 0, lambda a, x: a + x, lambda a, x: a.flip(0), (self.a, x))
        self.a.copy_(kept)
        return kept * x


class Loop(Stateful):
    def forward(self, x, where):
        def turn(count, p, q):
            return count + 1, q.clone(), p + q * x

        _, p, q = torch.while_loop(lambda count, p, q: count[0] < 2, turn, (where, self.b, x * 2))
        return p, q


@pytest.mark.parametrize("module", (Ports, Swap, PutFromTheEnd, WritesItsInput, Branches, Loop))
def test_matches_pytorch(module, tmp_path):
    torch.manual_seed(0)
    calls = [(torch.randn(6), torch.tensor([where])) for where in (1, -1, 5, -6, 0, 2)]
    model = export(module(), calls, tmp_path, dialects=("default",))["default"]
    checks.check_cpu(model, tmp_path, "--no-reinplace")
    kernels = stock.instructions(checks.check_cpu(model, tmp_path).path)
    if module in (PutFromTheEnd, WritesItsInput):
        assert "aten::index_put_" in kernels and "aten::copy_" not in kernels
