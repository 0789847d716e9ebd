"""The ways to take a model to an NPU, and the figures that each gives."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import peer
from harness.cli import compile_model, wick
from harness.isolation import isolated
from harness.metrics import sqnr, top1
from harness.model import Model, cached_folder, save_outputs
from harness.paths import VELA, shared
from networks import network_model
from recorded import recorded

# MLPerf Tiny's models, and the output quality at which each is set against its TFLite file.
SHARED_MODELS = {"resnet8": 20, "ds-cnn": 26, "mobilenet-vww": 26, "autoencoder": 32}
# Pretrained networks that quantize badly, and the quality to ask of them.
HARD_MODELS = {"minilm": 17, "dinov2_small": 15}


@dataclass
class Figures:
    npu_cycles: int = 0  # by Wick's timing model, whichever tool wrote the stream
    cpu_cycles: int | None = None  # likewise; a .tflite's are not timed
    vela_cycles: int = 0
    sram_bytes: int = 0  # all that the memory mode puts there
    cpu_ops: int = 0
    sqnr: float | None = None  # of the worst output
    cosine: float | None = None  # the mean over the samples, of the first output
    top1: float | None = None
    error: str | None = None

    @property
    def cycles(self) -> int | None:
        return None if self.cpu_cycles is None else self.npu_cycles + self.cpu_cycles


@dataclass
class Subject:
    """A model whose input.npz holds samples that calibration does not see."""

    name: str
    model: Any
    is_small: bool = False  # it has the small inputs of the tests

    def top1(self, outputs: list[np.ndarray]) -> float | None:
        labels = self.model.folder / "labels.npy"
        return top1(outputs[0], np.load(labels)) if labels.exists() else None

    def judge(self, figures: Figures, outputs: list[np.ndarray]) -> Figures:
        expected = self.model.expected
        figures.sqnr = min(map(sqnr, expected, outputs))
        want, got = (arrays[0].reshape(len(arrays[0]), -1) for arrays in (expected, outputs))
        lengths = np.linalg.norm(want, axis=1) * np.linalg.norm(got, axis=1)
        figures.cosine = float(np.mean((want * got).sum(1) / np.maximum(lengths, 1e-30)))
        figures.top1 = self.top1(outputs)
        return figures


def run_module(module: Any, model: Any) -> list[np.ndarray]:
    import torch

    def run(call: list[np.ndarray]) -> list[np.ndarray]:
        outputs = torch.utils._pytree.tree_leaves(module(*map(torch.tensor, call)))
        return [output.numpy().copy() for output in outputs]

    with torch.no_grad():
        return model.feed(lambda calls: list(map(run, calls)))


def load_subject(name: str, full_size: bool) -> Subject:
    if name not in SHARED_MODELS:
        return Subject(name, network_model(name, full_size=full_size), not full_size)
    origin = shared(f"models/{name}")

    def fill(folder: Path) -> None:
        import torch

        for file in origin.iterdir():
            if file.name not in ("input.npz", "expected.npz"):
                copy = folder / file.name.replace("test.npz", "input.npz")
                copy.write_bytes(file.read_bytes())
        module = torch.export.load(folder / "model.pt2").module()
        save_outputs(folder / "expected.npz", run_module(module, Model(folder)))

    key = sorted((file.name, file.stat().st_size) for file in origin.iterdir())
    return Subject(name, Model(cached_folder(f"bench/{name}", key, fill)))


def figures_of(path: Path, target: str, vela_cycles: int, npu_sram: int, cpu_ops: int) -> Figures:
    """Times and sizes any tool's program in the same way. Vela's own figures are given."""
    system, memory = peer.SYSTEMS[target.split("-")[1]]
    options = "--json", "--system-config", system, "--memory-mode", memory
    profile = json.loads(wick("profile", path, *options).stdout)
    figures = Figures(profile["npu"]["cycles"], None, vela_cycles, npu_sram, cpu_ops)
    if memory == "Sram_Only":
        figures.sram_bytes += path.stat().st_size
    if path.suffix == ".pte":  # a .tflite has its inputs and outputs in the NPU's scratch
        figures.cpu_cycles = profile["cpu"]["cycles"]
        figures.sram_bytes += json.loads(wick("inspect", path, "--json").stdout)["arena_bytes"]
    return figures


def with_wick(subject: Subject, target: str, folder: Path, options: list[str]) -> Figures:
    program = compile_model(subject.model, target, folder, *options)
    npu = program.report["npu"]
    figures = figures_of(
        program.path, target, npu["vela_cycles"], npu["sram_bytes"], len(program.cpu_ops)
    )
    return subject.judge(figures, program.run(subject.model.input))


def figures_of_lowered(lowered: Any, target: str, folder: Path) -> Figures:
    path, cpu_ops = folder / "model.pte", len(lowered.cpu_nodes())
    path.write_bytes(lowered.edge.to_executorch().buffer)
    return figures_of(path, target, lowered.cycles, lowered.sram_bytes, cpu_ops)


def with_executorch(subject: Subject, target: str, folder: Path, quant: str) -> Figures:
    import executorch_flow

    def measure() -> Figures:
        model = subject.model
        lowered = executorch_flow.lower(model.path, model.calibration, target, quant)
        figures = figures_of_lowered(lowered, target, folder)
        return subject.judge(figures, run_module(lowered.quantized, model))

    return isolated("ExecuTorch", measure)


def run_tflite(path: Path, samples: np.ndarray) -> np.ndarray:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    outputs = []
    for sample in np.clip(np.rint(samples / scale) + zero_point, -128, 127).astype(np.int8):
        interpreter.set_tensor(source["index"], np.moveaxis(sample, 1, -1).copy())
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(result["index"]))
    scale, zero_point = result["quantization"]
    return (np.stack(outputs).astype(np.float32) - zero_point) * scale


def with_tflite(subject: Subject, target: str, folder: Path) -> Figures:
    path = subject.model.folder / "reference-int8.tflite"
    command = [VELA, *peer.vela_flags(target), f"--output-dir={folder}", path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (cpu_ops,) = re.findall(r"CPU operators = (\d+)", printed)
    cycles, sram_bytes = peer.read_vela_summary(folder)
    with np.load(subject.model.input) as file:
        outputs = [run_tflite(path, file["x"])]
    (compiled,) = folder.glob("*.tflite")
    figures = subject.judge(figures_of(compiled, target, cycles, sram_bytes, int(cpu_ops)), outputs)
    if subject.name == "ds-cnn":  # MLPerf's int8 model does not have the float one's weights
        figures.sqnr = figures.cosine = None
    return figures


Flow = Callable[[Subject, str, Path], Figures]
TOOLS = ("wick", "executorch", "tflite")


def flows_for(name: str) -> dict[str, Flow]:
    """The flows that a model is measured in. Each one's name starts with its tool's."""
    flows: dict[str, Flow] = {
        "wick": partial(with_wick, options=[]),
        "executorch": partial(with_executorch, quant="a8w8"),
    }
    if name in SHARED_MODELS:
        ports, goal = ["--io", "int8", "--layout", "nhwc"], ["--min-sqnr", str(SHARED_MODELS[name])]
        flows["wick int8"] = partial(with_wick, options=ports)
        flows["wick tuned"] = partial(with_wick, options=ports + goal)
        flows["tflite"] = with_tflite
    if name in HARD_MODELS:
        flows["wick a16w8"] = partial(with_wick, options=["--quant", "a16w8"])
        flows["executorch a16w8"] = partial(with_executorch, quant="a16w8")
        flows["wick min-sqnr"] = partial(with_wick, options=["--min-sqnr", str(HARD_MODELS[name])])
    return flows


def known_fields(figures: Figures) -> dict[str, Any]:
    blank = asdict(Figures())
    return {field: value for field, value in asdict(figures).items() if value != blank[field]}


def measure(subject: Subject, target: str, flow: str, reuse: bool) -> Figures:
    """The figures of one flow. ExecuTorch's are slow, so a run may `reuse` the recorded ones."""

    def afresh() -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            try:
                return flows_for(subject.name)[flow](subject, target, Path(folder))
            except AssertionError as error:
                return Figures(error=str(error))

    if not flow.startswith("executorch"):
        return afresh()
    name = f"{subject.name}{' (small)' * subject.is_small}, {target}, {flow}"
    return Figures(**recorded(name, lambda: known_fields(afresh()), reuse))
