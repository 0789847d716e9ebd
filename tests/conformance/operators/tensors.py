"""What a case calls to get a tensor. All but `w` make an input, drawn anew for each call."""

import math

import torch


def x(*shape, low=-2.0, high=2.0):
    return torch.rand(shape) * (high - low) + low


def pos(*shape):
    return x(*shape, low=0.5, high=4)


def unit(*shape):
    return x(*shape, low=-0.9, high=0.9)


def whole(*shape):
    """Whole numbers. With `halves` and `distinct`, for steps that quantization must not flip."""
    return torch.randint(-3, 4, shape).float()


def halves(*shape):
    return torch.randint(-4, 4, shape) + 0.5


def distinct(*shape):
    count = math.prod(shape)
    return (torch.randperm(count) / count * 4 - 2).reshape(shape)


def mask(*shape):
    return torch.rand(shape) < 0.5


def ints(*shape, low=-20, high=20):
    return torch.randint(low, high, shape, dtype=torch.int32)


def index(*shape, low=0, high):
    return torch.randint(low, high, shape)


def slots(count, high):
    """Indices of which none repeats."""
    return torch.randperm(high)[:count]


def w(*shape):
    return torch.nn.Parameter(x(*shape, low=-1, high=1))
