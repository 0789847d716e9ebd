"""Lists of cases that are checked in float only.

A line is a case in the language of cases.txt, in which `aten` and `quantized` also name PyTorch's
namespaces of operators. The cases of a [family] become one model.
"""

import json
import re
from functools import cache

from harness.metrics import assert_close
from harness.model import cached_folder

from operators import suite

# A single operator leaves rounding errors little room to add up.
TOLERANCE = 1e-5


@cache
def families(file):
    result = {}
    for line in (suite.HERE / file).read_text().splitlines():
        if line.startswith("["):
            family = line.strip("[]")
            cases = result[family] = []
        elif line and not line.startswith("#"):
            code = re.sub(r"\baten\.", "torch.ops.aten.", line)
            code = re.sub(r"\bquantized\.", "torch.ops.quantized_decomposed.", code)
            cases.append(suite.Case(family, "", f"case_{len(cases)}", code, frozenset()))
    return result


def family_folder(file, family, save):
    """A cached folder that `save(module, calls, folder)` has filled."""
    cases = families(file)[family]

    def fill(folder):
        __import__("torch.ao.quantization.fx._decomposed")
        module, calls = suite.instantiate(cases, folder)
        save(module, calls[: suite.CALLS], folder)

    key = suite.source(cases), (suite.HERE / "tensors.py").read_text()
    return cached_folder(f"{file.removesuffix('.txt')}-{family}", key, fill)


def assert_family_close(file, family, model, outputs):
    """Compares `outputs` with PyTorch's, and names each case that differs."""
    owners = json.loads((model.folder / "owners.json").read_text())
    results = list(zip(owners, model.expected, outputs, strict=True))
    failures = []
    for case in families(file)[family]:
        own = [(want, got) for owner, want, got in results if owner == case.name]
        try:
            assert_close(*zip(*own, strict=True), case.code, TOLERANCE)
        except AssertionError as error:
            failures.append(str(error))
    assert not failures, "\n".join(failures)
