"""Sets Wick's own code generator beside Vela, with one timing model for both."""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from flows import SHARED_MODELS, load_subject, with_tflite
from harness import peer
from harness.cli import compile_model
from harness.docs import markdown_table, replace_section
from harness.model import Model
from harness.paths import ROOT, VELA, shared
from networks import network_model
from npu.own import generate
from npu.vela import Setup

PAGE = ROOT / "docs/reference/benchmarks.md"
SMALL_TARGET = "ethos-u55-128"
TARGETS = (SMALL_TARGET, "ethos-u65-256")
OWN = ("--codegen", "wick")
PORTS = ("--io", "int8", "--layout", "nhwc")

GROUPS = {
    "held-out": [
        *("resnet18", "mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2", "lraspp"),
        *("deit_tiny", "wav2letter", "gru", "person_detect", "micro_speech_quantized"),
        *("minilm", "dinov2_small"),
    ],
    "development": [
        *SHARED_MODELS,
        *("mobilenet_v2", "squeezenet", "unet", "detector", "conformer", "lstm", "llama"),
    ],
}
BUDGETS = {"resnet8": "36K", "ds-cnn": "17K", "mobilenet-vww": "40K", "mobilenet_v2": "280K"}
AMPLE = "4M"


@dataclass
class PublicModel:
    path: Path
    calibration: Path = Path("none")


@dataclass
class Result:
    cycles: int  # the NPU's
    npu_sram: int
    sram: int  # with the arena
    flash: int

    def __str__(self) -> str:
        return f"{self.cycles / 1000:,.1f} in {self.npu_sram / 1024:,.1f}"


def model_of(name: str, full_size: bool) -> Any:
    if name in SHARED_MODELS:
        return Model(shared(f"models/{name}"))
    if name in ("person_detect", "micro_speech_quantized"):
        return PublicModel(shared(f"public/{name}.tflite"))
    return network_model(name, full_size=full_size)


def measure(model: Any, target: str, *options: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        report = compile_model(model, target, folder, *options).report
    npu, memory = report["npu"], report["memory"]
    assert report["codegen"] == "vela" or not npu["repairs"], npu["repairs"]
    return Result(npu["cycles"], npu["sram_bytes"], memory["sram_bytes"], memory["program_bytes"])


def comparison_table(names: list[str], targets: list[str], full_size: bool) -> str:
    rows, ratios = [], []
    for name in names:
        model = model_of(name, full_size)
        for target in targets:
            vela, own = measure(model, target), measure(model, target, *OWN)
            equal = measure(model, target, *OWN, "--sram-budget", str(vela.sram))
            ratios.append(equal.cycles / vela.cycles)
            npu = target.removeprefix("ethos-").upper()
            rows.append([name, npu, f"{ratios[-1]:.2f}", *map(str, (vela, equal, own))])
            rows[-1].append(f"{equal.flash / vela.flash:.3f}")
            print(*rows[-1], sep=" | ", flush=True)
    headings = ["Model", "NPU", "Ratio", "Vela", "Wick, in Vela's SRAM", "Wick", "Flash ratio"]
    return (
        f"{markdown_table(headings, rows)}\n\nOver {len(rows)} rows, the geometric mean is "
        f"{geometric_mean(ratios):.2f} and the largest is {max(ratios):.2f}."
    )


def memory_table() -> str:
    rows = []
    for name, budget in BUDGETS.items():
        model = model_of(name, True)
        options = (*PORTS, "--io-in-scratch")
        results = [
            measure(model, SMALL_TARGET, *options),
            measure(model, SMALL_TARGET, *options, "--vela-flag=--optimise=Size"),
            measure(model, SMALL_TARGET, *options, *OWN, "--sram-budget", budget),
            measure(model, SMALL_TARGET, *options, *OWN, "--sram-budget", AMPLE),
            measure(model, SMALL_TARGET, *options, *OWN, "--sram-budget", AMPLE, "--conservative"),
        ]
        rows.append([name, *map(str, results[:2]), budget, *map(str, results[2:])])
    headings = ["Model", "Vela", "Vela, for size", "Budget", "Wick, within it", "Wick's fastest"]
    return str(markdown_table([*headings, "With `--conservative`"], rows))


def tflite_table() -> str:
    rows, ratios = [], []
    for name in list(BUDGETS)[:3]:
        subject = load_subject(name, True)
        with tempfile.TemporaryDirectory() as folder:
            theirs = with_tflite(subject, SMALL_TARGET, Path(folder))
        options = (*PORTS, *OWN, "--min-sqnr", str(SHARED_MODELS[name]))
        ours = measure(subject.model, SMALL_TARGET, *options)
        ratios.append(ours.cycles / theirs.npu_cycles)
        peers = Result(theirs.npu_cycles, theirs.sram_bytes, 0, 0)
        rows.append([name, str(SHARED_MODELS[name]), f"{ratios[-1]:.2f}", str(peers), str(ours)])
    table = markdown_table(["Model", "`--min-sqnr`", "Ratio", "TFLite and Vela", "Wick"], rows)
    return f"{table}\n\nThe geometric mean is {geometric_mean(ratios):.2f}."


def processor_seconds(action: Callable[[], object]) -> float:
    """Of the processes that it starts; the least of three tries."""
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        action()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(sum(after[:2]) - sum(before[:2]))
    return min(times)


def time_line() -> str:
    with tempfile.TemporaryDirectory() as folder:
        model = model_of("mobilenet_v2", True)
        (tosa,) = compile_model(model, SMALL_TARGET, folder, *PORTS).partitions
        flags = [*peer.vela_flags(SMALL_TARGET), "--output-format=raw", f"--output-dir={folder}"]
        theirs = processor_seconds(
            lambda: subprocess.run([VELA, *flags, tosa], capture_output=True, check=True)
        )
        ours = processor_seconds(lambda: generate(tosa, Setup(SMALL_TARGET, "Shared_Sram")))
    return (
        f"From mobilenet_v2's TOSA, Wick takes {ours:.2f} s of processor time to choose and write "
        f"a schedule, and one run of Vela takes {theirs:.2f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", default="held-out,development,memory,tflite,time")
    parser.add_argument("--models", help="only these rows of the first two, separated by commas")
    parser.add_argument("--targets", default=",".join(TARGETS))
    parser.add_argument("--full-size", action="store_true", help="the networks' usual input sizes")
    parser.add_argument("--write", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    others = {"memory": memory_table, "tflite": tflite_table, "time": time_line}
    for section in options.sections.split(","):
        names = GROUPS.get(section, [])
        names = [name for name in names if name in (options.models or ",".join(names)).split(",")]
        if section in others:
            text = others[section]()
        elif names:
            text = comparison_table(names, options.targets.split(","), options.full_size)
        else:
            continue
        print(text, end="\n\n", flush=True)
        if options.write:
            replace_section(PAGE, f"codegen-{section}", text)


if __name__ == "__main__":
    main()
