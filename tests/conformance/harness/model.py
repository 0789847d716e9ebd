"""Models on disk, laid out as the folders of shared/cases are."""

import copy
import fcntl
import hashlib
import importlib.util
import json
import shutil
import sys
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from harness.paths import CACHE

# The default export, and the one after run_decompositions().
DIALECTS = ("default", "core")


def load_outputs(path):
    with np.load(path) as file:
        return [file[f"output_{index}"] for index in range(len(file.files))]


def save_outputs(path, arrays):
    np.savez(path, **{f"output_{index}": array for index, array in enumerate(arrays)})


@dataclass(frozen=True)
class Model:
    """A folder with a .pt2, calibration.npz, input.npz and PyTorch's expected.npz."""

    folder: Path
    dialect: str = "default"

    @property
    def path(self):
        return self.folder / ("model.pt2" if self.dialect == "default" else "model-core.pt2")

    @property
    def calibration(self):
        return self.folder / "calibration.npz"

    @property
    def input(self):
        return self.folder / "input.npz"

    @property
    def expected(self):
        return load_outputs(self.folder / "expected.npz")

    def document(self):
        """The archive's model.json."""
        with zipfile.ZipFile(self.path) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith("models/model.json"))
            return json.loads(archive.read(name))

    def input_ranks(self):
        """The rank of each input, by name and in order."""
        module = self.document()["graph_module"]
        specs = [spec.get("user_input") for spec in module["signature"]["input_specs"]]
        names = [spec["arg"]["as_tensor"]["name"] for spec in specs if spec]
        return {name: len(module["graph"]["tensor_values"][name]["sizes"]) for name in names}

    def feed(self, run_calls, data=None):
        """Gives a data file to an oracle, and shapes its results as `wick run` would.

        `run_calls` maps a list of calls, each a list of inputs, to a list of their outputs.
        """
        ranks = self.input_ranks()
        with np.load(data or self.input) as file:
            arrays = [file[name] for name in ranks]
        if [array.ndim for array in arrays] == list(ranks.values()):
            return run_calls([arrays])[0]
        calls = [[np.asarray(array) for array in call] for call in zip(*arrays, strict=True)]
        return stack_calls(run_calls(calls))


def stack_calls(calls):
    return [np.stack(arrays) for arrays in zip(*calls, strict=True)]


def cached_folder(name, key, fill):
    """A folder that `fill(folder)` fills once for each `key`, however many processes ask."""
    digest = hashlib.sha256(repr((key, version("torch"))).encode()).hexdigest()[:12]
    folder = CACHE / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            (folder / "complete").touch()
    return folder


def import_file(path):
    """Imports generated source from a file, so that the export records its lines."""
    name = f"generated_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    specification = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def run_eagerly(module, calls):
    """PyTorch's outputs for consecutive calls. Neither the module nor the inputs change."""
    import torch

    module, results = copy.deepcopy(module), []
    with torch.no_grad():
        for call in calls:
            outputs = module(*(tensor.clone() for tensor in call))
            leaves = torch.utils._pytree.tree_leaves(outputs)
            results.append([leaf.detach().numpy().copy() for leaf in leaves])
    return results


def export(module, calls, folder, calibration=None, dialects=DIALECTS):
    """Exports a module, as it is, into `folder` and returns its Model in each dialect, by dialect.

    `calls` and `calibration` (by default the same) are lists of tuples of tensors: consecutive
    calls. The data files always have the leading axis of calls.
    """
    import torch

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    save_outputs(folder / "expected.npz", stack_calls(run_eagerly(module, calls)))
    example = tuple(tensor.clone() for tensor in calls[0])
    program = torch.export.export(copy.deepcopy(module), example)
    models = {dialect: Model(folder, dialect) for dialect in dialects}
    for dialect, model in models.items():
        torch.export.save(
            program.run_decompositions() if dialect == "core" else program, model.path
        )

    names = program.graph_signature.user_inputs
    for file, samples in (("input.npz", calls), ("calibration.npz", calibration or calls)):
        arrays = stack_calls([[tensor.numpy() for tensor in call] for call in samples])
        np.savez(folder / file, **dict(zip(names, arrays, strict=True)))
    return models
