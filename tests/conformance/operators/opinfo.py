"""Gives Wick the samples of PyTorch's OpInfo list, and says which operators pass."""

import argparse
import re
import tempfile
import textwrap
import warnings
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from harness.cli import compile_model
from harness.docs import replace_section
from harness.metrics import FLOAT_TOLERANCE, assert_close
from harness.model import Model
from harness.paths import ROOT
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

SAMPLES = 3
PASSES, DIFFERS = "Passes", "Differs from PyTorch"
# The first pattern that "name: error" matches gives the reason.
REASONS = {
    r"training mode|backward": "A sample is for training",
    r"^(_|native_|torch.ops|hash_tensor|resize_|nn.functional.linear_cross_entropy)": (
        "It is a step inside PyTorch or its training, which `forward` does not call"
    ),
    r"^unique": "A sample compares whole rows, and only single elements are taken",
    r"depends on the data|^(bincount|histogram)": (
        "A shape or a range depends on the data, without a bound"
    ),
    r"singular values|^(linalg|lu|svd|geqrf|ormqr|pinverse|norm.nuc)": (
        "It needs an eigenvalue, singular value, QR, LU or LDL decomposition"
    ),
    r"^(special|igamma)": "It is a rare special function, or one of a variable order",
    r"^(gcd|lcm|frexp|nextafter)": "It is number theory, or takes a float's bits apart",
    r"fractional_max_pool": "A model draws its windows at random",
    r"complex|^chalf": "Not on complex numbers",
    r"unsupported operator": "Not implemented",
    r"": "A form or an argument is refused",
}


class Call(torch.nn.Module):
    """An operator on one sample, whose tensors are the arguments of forward()."""

    def __init__(self, op, sample):
        super().__init__()
        self.op = op
        leaves, self.tree = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
        self.places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
        self.others = [None if i in self.places else leaf for i, leaf in enumerate(leaves)]

    def forward(self, *tensors):
        leaves = list(self.others)
        for place, tensor in zip(self.places, tensors, strict=True):
            leaves[place] = tensor
        first, args, kwargs = pytree.tree_unflatten(leaves, self.tree)
        results = pytree.tree_leaves(self.op(first, *args, **kwargs))
        return [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in results]


def tensors_of(sample):
    leaves = pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
    return [leaf.detach() for leaf in leaves if isinstance(leaf, torch.Tensor)]


def samples_of(info):
    """A few from across the list, in the first dtype that it takes."""
    usual = torch.float32, torch.int64, torch.bool
    dtype = next((each for each in usual if info.supports_dtype(each, "cpu")), None)
    samples = [
        sample
        for sample in (info.sample_inputs("cpu", dtype) if dtype else ())
        if tensors_of(sample)
        and all(x.layout == torch.strided and x.numel() > 0 for x in tensors_of(sample))
    ]
    places = np.linspace(0, len(samples) - 1, min(SAMPLES, len(samples)))
    return [samples[round(place)] for place in places]


def is_random(program):
    tags = (getattr(node.target, "tags", ()) for node in program.graph.nodes)
    names = " ".join(str(node.target) for node in program.graph.nodes)
    draws = any(torch.Tag.nondeterministic_seeded in each for each in tags)
    return "empty" in names or (draws and "attention" not in names)


def outcome(info, sample, folder):
    """The reason and its details, or None if the sample is no model."""
    module = Call(getattr(info.op, "__wrapped__", info.op), sample)
    inputs = tuple(x.clone(memory_format=torch.contiguous_format) for x in tensors_of(sample))
    model = Model(folder)
    try:
        expected = [y.detach().numpy() for y in module(*(x.clone() for x in inputs))]
        program = torch.export.export(module, inputs)
        torch.export.save(program, model.path)
    except Exception:
        return None
    if is_random(program) or not expected or not all(y.size for y in expected):
        return None
    names = program.graph_signature.user_inputs
    np.savez(model.input, **{name: x.numpy() for name, x in zip(names, inputs, strict=True)})
    try:
        program = compile_model(model, "cpu", folder)
        actual = program.run(model.input)
    except AssertionError as error:
        message = str(error).partition("\n$ ")[0]
        text = f"{info.full_name}: {message}"
        return next(why for pattern, why in REASONS.items() if re.search(pattern, text)), message
    try:
        if "further output" in program.stderr:
            *actual, (count,) = actual
            actual = [
                y[:count] if y.shape != x.shape else y
                for x, y in zip(expected, actual, strict=True)
            ]
        expected = [y.astype(np.float32) if y.dtype.kind == "f" else y for y in expected]
        assert_close(expected, actual, "PyTorch", FLOAT_TOLERANCE)
    except AssertionError as error:
        return DIFFERS, str(error)
    return PASSES, ""


def section(by_reason):
    total, passing = sum(map(len, by_reason.values())), len(by_reason[PASSES])
    share = f"{passing} pass ({passing / total:.0%})"
    lines = [f"Of {total} operators in PyTorch {version('torch')}, {share}."]
    for reason, names in sorted(by_reason.items()):
        if reason != PASSES:
            listed = ", ".join(f"`{name}`" for name in sorted(names))
            lines.append(textwrap.fill(f"**{reason}** ({len(names)}): {listed}.", 110))
    return "\n\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that names must match")
    parser.add_argument("--write", action="store_true", help="update docs/reference/operators.md")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    by_reason = defaultdict(list)
    for info in op_db:
        if not re.search(options.only, info.full_name):
            continue
        torch.manual_seed(0)
        result = None
        for sample in samples_of(info):
            with tempfile.TemporaryDirectory() as folder:
                result = outcome(info, sample, Path(folder)) or result
            if result and result[0] != PASSES:
                break
        if result:
            by_reason[result[0]].append(info.full_name.replace("nn.functional", "F"))
            print(info.full_name, *result, sep=" | ", flush=True)
    if options.write:
        replace_section(ROOT / "docs/reference/operators.md", "opinfo", section(by_reason))


if __name__ == "__main__":
    main()
