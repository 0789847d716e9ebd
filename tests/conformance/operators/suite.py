"""Reads cases.txt, and turns cases into models."""

import ast
import json
import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from harness.checks import is_int64_cast
from harness.cli import U85
from harness.model import Model, cached_folder, export, import_file, run_eagerly, save_outputs

HERE = Path(__file__).parent
INPUT_MAKERS = {"x", "pos", "unit", "whole", "halves", "distinct", "mask", "ints", "index", "slots"}
CALLS = 8
CALIBRATION_CALLS = 32
# One operator on well-spread values loses far less to int8 than a network does.
MIN_SQNR = 25
HEADER = """import torch
import torch.nn.functional as F
from harness.weights import vary_norms
from operators.tensors import *
from torch import nn
"""


@dataclass(frozen=True)
class Case:
    family: str
    operator: str
    name: str
    code: str
    marks: frozenset

    def may_fall_back(self, target):
        return "cpu" in self.marks or ("u55-cpu" in self.marks and target != U85)


@cache
def families():
    """The cases, by family."""
    result = {}
    for line in (HERE / "cases.txt").read_text().splitlines():
        text, _, mark = (part.strip() for part in line.partition("#"))
        if text.startswith("["):
            family = text.strip("[]")
            result[family] = []
        elif text and not line.startswith(" "):
            operator, operator_mark, count = text, mark, 0
        elif text:
            marks = frozenset({mark, operator_mark} - {""})
            assert marks <= {"cpu", "u55-cpu"}, f"unknown mark in: {line}"
            name = f"{operator.replace('.', '_')}_{count}"
            result[family].append(Case(family, operator, name, text, marks))
            count += 1
    return result


def all_cases():
    return [case for cases in families().values() for case in cases]


class _Hoister(ast.NodeTransformer):
    """Replaces the calls that make inputs, weights and layers by names for them."""

    def __init__(self):
        self.inputs, self.members = {}, {}

    def visit_Call(self, node):
        function = ast.unparse(node.func)
        if function in INPUT_MAKERS:
            name = f"x{len(self.inputs)}"
            self.inputs[name] = ast.unparse(node)
        elif function == "w" or re.fullmatch(r"nn\.\w+", function):
            name = f"self.m{len(self.members)}"
            self.members[name] = ast.unparse(node)
        else:
            return self.generic_visit(node)
        return ast.Name(name)


def _class_source(case):
    """The source of a case's module, and the names of its inputs."""
    hoister = _Hoister()
    *statements, result = map(ast.unparse, hoister.visit(ast.parse(case.code)).body)
    lines = [
        f"class {case.name}(nn.Module):",
        "    def __init__(self):",
        "        super().__init__()",
        f"        torch.manual_seed({zlib.crc32(case.code.encode())})",
        *(f"        {name} = {maker}" for name, maker in hoister.members.items()),
        "        vary_norms(self)",
        f"        self.calls = [({', '.join(hoister.inputs.values())},)"
        f" for _ in range({CALIBRATION_CALLS})]",
        f"    def forward(self, {', '.join(hoister.inputs)}):",
        *(f"        {statement}" for statement in statements),
        f"        return {result}",
    ]
    return "\n".join(lines), [f"{case.name}_{name}" for name in hoister.inputs]


def source(cases):
    """A Python file with a module for each case, and `Suite`, which calls them side by side."""
    classes, inputs = zip(*map(_class_source, cases), strict=True)
    calls = zip(cases, map(", ".join, inputs), strict=True)
    lines = [
        HEADER,
        *classes,
        "class Suite(nn.Module):",
        "    def __init__(self):",
        "        super().__init__()",
        *(f"        self.{case.name} = {case.name}()" for case in cases),
        f"    def forward(self, {', '.join(map(', '.join, inputs))}):",
        "        return (",
        *(f"            self.{case.name}({arguments})," for case, arguments in calls),
        "        )",
    ]
    return "\n".join(lines) + "\n"


def instantiate(cases, folder):
    """The PyTorch module of these cases, and its calibration calls."""
    path = folder / "model.py"
    path.write_text(source(cases))
    module = import_file(path).Suite().eval()
    own_calls = [vars(child).pop("calls") for child in module.children()]
    counts = [
        len(run_eagerly(child, calls[:1])[0])
        for child, calls in zip(module.children(), own_calls, strict=True)
    ]
    owners = [case.name for case, count in zip(cases, counts, strict=True) for _ in range(count)]
    (folder / "owners.json").write_text(json.dumps(owners))
    return module, [sum(call, ()) for call in zip(*own_calls, strict=True)]


def family_model(family, dialect):
    """One model of all the cases of a family: exporting each alone would take ten times as long."""
    cases = families()[family]

    def fill(folder):
        module, calls = instantiate(cases, folder)
        export(module, calls[:CALLS], folder, calibration=calls)

    key = source(cases), CALLS, (HERE / "tensors.py").read_text()
    return Model(cached_folder(f"operators-{family}", key, fill), dialect)


def case_model(case, dialect, folder):
    """The model of one case, cut from that of its family without PyTorch."""
    whole, part = family_model(case.family, dialect), Model(folder, dialect)
    folder.mkdir(parents=True)
    owners = json.loads((whole.folder / "owners.json").read_text())
    outputs = [index for index, owner in enumerate(owners) if owner == case.name]
    document = whole.document()
    _cut_graph(document["graph_module"], case.name, outputs)
    with zipfile.ZipFile(whole.path) as old, zipfile.ZipFile(part.path, "w") as new:
        for name in old.namelist():
            if name.endswith("models/model.json"):
                new.writestr(name, json.dumps(document))
            else:
                new.writestr(name, b"" if "sample_inputs" in name else old.read(name))

    inputs = part.input_ranks()
    for file in ("input.npz", "calibration.npz"):
        with np.load(whole.folder / file) as arrays:
            np.savez(folder / file, **{name: arrays[name] for name in inputs})
    expected = whole.expected
    save_outputs(folder / "expected.npz", [expected[index] for index in outputs])
    return part


def _cut_graph(module, name, outputs):
    graph, signature = module["graph"], module["signature"]
    nodes, owner = [], None
    for node in graph["nodes"]:
        # A node with no module of its own belongs with the one before it.
        stack = node["metadata"].get("nn_module_stack", "").split(";")
        owner = stack[1].split(",")[1] if len(stack) > 1 else owner
        if owner == name:
            nodes.append(node)
    graph["nodes"] = nodes
    graph["outputs"] = [graph["outputs"][index] for index in outputs]
    signature["output_specs"] = [signature["output_specs"][index] for index in outputs]

    used = set(re.findall(r'"name": "(\w+)"', json.dumps([nodes, graph["outputs"]])))
    names = [each["as_tensor"]["name"] for each in graph["inputs"]]
    inputs = [i for i, each in enumerate(names) if each in used or each.startswith(f"{name}_x")]
    graph["inputs"] = [graph["inputs"][index] for index in inputs]
    signature["input_specs"] = [signature["input_specs"][index] for index in inputs]
    used.update(names[index] for index in inputs)
    graph["tensor_values"] = {k: v for k, v in graph["tensor_values"].items() if k in used}


def fallbacks(program, case):
    """What the case leaves on the CPU, apart from casts to and from int64, which no NPU has."""
    own = (each for each in program.cpu_ops if each["module"].split(".")[0] == case.name)
    return [each for each in own if not is_int64_cast(each)]
