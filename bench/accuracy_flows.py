"""The accuracy that Wick and ExecuTorch reach on one model, and what Wick says of its own."""

import json
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import executorch_flow
import numpy as np
import torch
from flows import Figures, figures_of, figures_of_lowered, known_fields, run_module
from harness import peer
from harness.cli import U55, wick
from harness.isolation import isolated
from harness.metrics import sqnr
from harness.model import Model, load_outputs
from recorded import recorded

# Scales hardly change the cycles, and ExecuTorch calibrates slowly.
SAMPLES_FOR_CYCLES = 8
MOST_CPU_SECONDS = 180


@dataclass
class Accuracy:
    sqnr: float | None = None  # of the worst output, on the test samples
    cost: Figures = field(default_factory=Figures)
    compile_seconds: float | None = None  # on one thread, with Vela's and the report's
    printed: float | None = None  # by Wick's summary
    warned: bool = False
    error: str | None = None


def worst_sqnr(model: Model, outputs: list[np.ndarray]) -> float:
    return min(sqnr(*pair) for pair in zip(model.expected, outputs, strict=True))


def run_and_judge(model: Model, program: Path) -> float:
    """Wick's own measure plays no part in this."""
    outputs = program.with_name("output.npz")
    wick("run", program, "--input", model.input, "-o", outputs)
    return worst_sqnr(model, load_outputs(outputs))


def ask_compare(model: Model, program: Path) -> float | None:
    comparison = wick("compare", model.path, program, "--input", model.input, "--json")
    return json.loads(comparison.stdout)["sqnr"]


def seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def with_wick(
    model: Model, calibration: Path, judge: Callable[[Model, Path], float | None]
) -> Accuracy:
    with tempfile.TemporaryDirectory() as folder:
        program, report = Path(folder, "model.pte"), Path(folder, "report.json")
        options = "--target", U55, "--calibration", calibration, "--report", report
        try:
            start = seconds_of_children()
            process = wick(
                "compile", model.path, *options, "--no-cache", "--threads=1", "-o", program
            )
            seconds = seconds_of_children() - start
            reached = judge(model, program)
        except AssertionError as error:
            return Accuracy(error=str(error))
        found = json.loads(report.read_text())
        npu, cpu_ops = found["npu"], len(found["cpu_ops"])
        cost = figures_of(program, U55, npu["vela_cycles"], npu["sram_bytes"], cpu_ops)
    print(process.stderr, end="", file=sys.stderr)
    printed = re.search(r"^Accuracy .*?(-?[\d.]+) dB", process.stdout, re.MULTILINE)
    return Accuracy(
        sqnr=reached,
        cost=cost,
        compile_seconds=seconds,
        printed=float(printed[1]) if printed else None,
        warned="warning:" in process.stderr,
    )


class TooSlow(BaseException):
    """Not an Exception, so that no handler within PyTorch takes it."""


def give_up(_signal: int, _frame: object) -> None:
    raise TooSlow


def in_limited_time(measure: Callable[[Model], Any], model: Model) -> dict[str, Any]:
    """Some fields of Figures. There are none if that takes too long."""
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    try:
        return known_fields(measure(model))
    except TooSlow:
        return {}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def executorch_sqnr(model: Model) -> Figures:
    quantized = executorch_flow.quantize(model.path, model.calibration, U55)
    return Figures(sqnr=worst_sqnr(model, run_module(quantized, model)))


def executorch_cost(model: Model) -> Figures:
    """Empty for a recurrent layer, which ExecuTorch unrolls and then takes minutes to lower."""
    nodes = model.document()["graph_module"]["graph"]["nodes"]
    if any(re.search(r"aten\.(lstm|gru)\.", node["target"]) for node in nodes):
        return Figures()
    program = torch.export.load(model.path)
    calls = executorch_flow.read_calls(program, model.calibration)
    with tempfile.TemporaryDirectory() as folder:
        lowered = peer.lower(program, calls[:SAMPLES_FOR_CYCLES], U55)
        return figures_of_lowered(lowered, U55, Path(folder))


def with_executorch(name: str, model: Model, with_cost: bool, reuse: bool) -> Accuracy:
    """A model that is quantized and then fails to lower keeps its SQNR."""

    def figures(what: str, measure: Callable[[Model], Figures]) -> Figures:
        def afresh() -> dict[str, Any]:
            try:
                return isolated("ExecuTorch", in_limited_time, measure, model)
            except AssertionError as error:
                return {"error": str(error)}

        return Figures(**recorded(f"{name} (trained), {U55}, executorch {what}", afresh, reuse))

    quality = figures("accuracy", executorch_sqnr)
    cost = figures("cost", executorch_cost) if with_cost else Figures()
    return Accuracy(quality.sqnr, cost, error=quality.error)
