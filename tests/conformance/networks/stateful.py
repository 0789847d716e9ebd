"""Small modules that keep state. `inputs(step)` draws the arguments of one call."""

import torch
import torch.nn.functional as F
from torch import nn


class KeyValueCache(nn.Module):
    """Attention over the last eight tokens, which are kept in a ring."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 24)
        self.register_buffer("keys", torch.zeros(8, 8))
        self.register_buffer("values", torch.zeros(8, 8))

    def inputs(self, step):
        return torch.randn(1, 8), torch.tensor([step % 8])

    def forward(self, token, position):
        query, key, value = self.project(token).chunk(3, 1)
        self.keys[position] = key
        self.values[position] = value
        return (query @ self.keys.T).softmax(-1) @ self.values


class LeakyIntegrator(nn.Module):
    """Its state starts away from zero and grows far past any one input."""

    def __init__(self):
        super().__init__()
        self.register_buffer("level", torch.linspace(-3, 3, 6))

    def inputs(self, _):
        return (torch.rand(6),)

    def forward(self, x):
        self.level.mul_(0.9).add_(x)
        return self.level * 2


class StreamingGru(nn.Module):
    """Its state is replaced by assignment, and is not saved with the weights."""

    def __init__(self):
        super().__init__()
        self.cell, self.leave = nn.GRUCell(4, 8), nn.Linear(8, 3, bias=False)
        self.register_buffer("hidden", torch.full((1, 8), 0.25), persistent=False)

    def inputs(self, _):
        return (torch.randn(1, 4),)

    def forward(self, x):
        self.hidden = self.cell(x, self.hidden)
        return self.leave(self.hidden)


class DelayLines(nn.Module):
    """One state takes the old value of another, and an output is a state from before its write."""

    def __init__(self):
        super().__init__()
        self.filter = nn.Conv1d(2, 2, 3)
        self.register_buffer("window", torch.zeros(1, 2, 6))
        self.register_buffer("previous", torch.ones(1, 2, 6))

    def inputs(self, _):
        return (torch.randn(1, 2, 2),)

    def forward(self, x):
        oldest = self.previous.clone()
        self.previous.copy_(self.window)
        self.window[..., :-2] = self.window[..., 2:].clone()
        self.window[..., -2:] = x
        return self.filter(self.window), oldest


class Counter(nn.Module):
    """Integer state chooses a row of a table."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(5, 4))
        self.register_buffer("step", torch.tensor([2]))

    def inputs(self, _):
        return (torch.randn(1, 4),)

    def forward(self, x):
        row = F.embedding(self.step, self.table)
        self.step.copy_((self.step + 1) % 5)
        return x + row
