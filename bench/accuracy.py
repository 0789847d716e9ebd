"""Measures Wick's accuracy beside ExecuTorch's on trained models, for an Ethos-U55-128."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import mean, median

import numpy as np
import third_party
import torch
from accuracy_flows import Accuracy, ask_compare, run_and_judge, with_executorch, with_wick
from harness.docs import markdown_table, replace_section
from harness.model import Model
from harness.paths import ROOT, shared
from recorded import require_one_vela, versions
from tables import cells, describe_ratios, number, ratio_of

PAGE = ROOT / "docs" / "reference" / "benchmarks.md"
SHARED_MODELS = ("mbconv", "transformer", "lstm", "gru", "spectrum", "detector")
GROUPS = {
    "held-out": [*third_party.HELD_OUT],
    "development": [*third_party.DEVELOPMENT, *SHARED_MODELS],
}
# Its weights are held out, but Wick's speed was tuned on the same network with random ones.
TUNED_FOR_SPEED = ("mobilenet_v2",)
COSTS = ("NPU, k cycles", "CPU, k cycles", "SRAM, KiB")
HONESTY_SAMPLES = (8, third_party.LONG_CALIBRATION_SAMPLES)
HONEST_DB = 3  # how far the summary's figure may be from the measured one with no warning


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--group", choices=GROUPS, help="default: both")
    add("--models", type=lambda text: text.split(","), metavar="A,B", help="default: all")
    add("--cycles", action="store_true", help="ExecuTorch's, for the development models too")
    add("--record", dest="reuse", action="store_false", help="measure ExecuTorch again")
    add("--honesty", action="store_true", help="check the figure that Wick's summary prints")
    add("--write", action="store_true", help=f"put the tables into {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    if options.write and (options.models or options.honesty):
        parser.error("--write takes whole groups, so it goes with neither --models nor --honesty")
    groups = {group: GROUPS[group] for group in GROUPS if options.group in (None, group)}
    known = [name for names in groups.values() for name in names]
    chosen = options.models or known
    for name in sorted(set(chosen) - set(known)):
        parser.error(f"no model named '{name}' among {', '.join(known)}")
    options.groups = {group: [name for name in groups[group] if name in chosen] for group in groups}
    return options


def load_model(name: str) -> Model:
    if name in SHARED_MODELS:
        return Model(shared(f"trained/{name}"))
    return third_party.trained_model(name)


def show_progress(what: str, accuracy: Accuracy) -> Accuracy:
    print(f"{what}: {number(accuracy.sqnr)} dB {accuracy.error or ''}".strip(), file=sys.stderr)
    return accuracy


def decibels(accuracy: Accuracy) -> str:
    return "failed" if accuracy.sqnr is None and accuracy.error else number(accuracy.sqnr)


def cost_cell(accuracy: Accuracy, column: str) -> str:
    is_known = accuracy.cost.cycles or accuracy.cost.error
    return cells(accuracy.cost)[column] if is_known else "-"


def summary_cells(accuracy: Accuracy) -> list[str]:
    warned = "yes" if accuracy.warned else "no"
    return [number(accuracy.printed), "-" if accuracy.error else warned]


def describe_gains(gains: dict[str, float], count: int) -> str:
    worst = min(gains, key=gains.__getitem__)
    models = f"all {count} models"
    if len(gains) < count:
        models = f"the {len(gains)} of {count} models that both tools quantize"
    return (
        f"Over {models}, the mean gain is {mean(gains.values()):+.1f} dB and the median "
        f"{median(gains.values()):+.1f} dB. The worst is {worst}'s, {gains[worst]:+.1f} dB."
    )


def accuracy_table(names: list[str], with_cycles: bool, reuse: bool) -> str:
    rows, gains = [], {}
    ratios: dict[str, list[float]] = {}
    for name in names:
        model = load_model(name)
        ours = show_progress(f"{name}, Wick", with_wick(model, model.calibration, run_and_judge))
        theirs = with_executorch(name, model, with_cycles, reuse)
        tools = [ours, show_progress(f"{name}, ExecuTorch", theirs)]
        if ours.sqnr is not None and theirs.sqnr is not None:
            gains[name] = ours.sqnr - theirs.sqnr
        total = ratio_of(ours.cost.cycles, theirs.cost.cycles)
        if total and name not in TUNED_FOR_SPEED:
            ratios.setdefault("Total", []).append(total)
            ratios.setdefault("SRAM", []).append(ours.cost.sram_bytes / theirs.cost.sram_bytes)
        rows.append(
            [
                name,
                f"{gains[name]:+.1f}" if name in gains else "-",
                " / ".join(map(decibels, tools)),
                *summary_cells(ours),
                *[number(total, 2)] * with_cycles,
                *(
                    " / ".join(cost_cell(t, cost) for t in tools[: 1 + with_cycles])
                    for cost in COSTS
                ),
                number(ours.compile_seconds),
            ]
        )
    quality = ["Gain, dB", "SQNR, dB", "Wick's summary, dB", "Warned"]
    headings = ["Model", *quality, *["Total ratio"] * with_cycles, *COSTS, "Compile, s"]
    notes = [describe_gains(gains, len(names))] if gains else []
    notes += [f"{what} ratio: {describe_ratios(ratios[what], 'models')}" for what in ratios]
    return "\n".join([markdown_table(headings, rows), "", *(f"- {note}" for note in notes)])


def misleads(accuracy: Accuracy) -> bool:
    if accuracy.warned or accuracy.printed is None or accuracy.sqnr is None:
        return False
    return abs(accuracy.printed - accuracy.sqnr) > HONEST_DB


def honesty_table(names: list[str]) -> str:
    rows, misleading = [], 0
    for name in names:
        model = load_model(name)
        long = model.folder / third_party.LONG_CALIBRATION
        with np.load(model.calibration if name in SHARED_MODELS else long) as file:
            ((input_name, samples),) = file.items()
        for count in (min(count, len(samples)) for count in HONESTY_SAMPLES):
            with tempfile.NamedTemporaryFile(suffix=".npz") as calibration:
                np.savez(calibration.name, **{input_name: samples[:count]})
                accuracy = with_wick(model, Path(calibration.name), ask_compare)
            show_progress(f"{name}, {count} samples", accuracy)
            misleading += misleads(accuracy)
            verdict = "misleads" if misleads(accuracy) else ""
            rows.append([name, count, decibels(accuracy), *summary_cells(accuracy), verdict])
    headings = ["Model", "Samples", "`compare`, dB", "Summary, dB", "Warned", ""]
    return (
        f"{markdown_table(headings, rows)}\n\nIn {misleading} of {len(rows)} rows the summary "
        f"is over {HONEST_DB} dB from the figure on the test samples, with no warning."
    )


def publish(group: str, table: str, write: bool) -> None:
    print(f"\n## {group}\n\n{table}", flush=True)
    if write:
        replace_section(PAGE, group, f"{table}\n\nWith {versions()}.")


def measure_group(group: str, names: list[str], with_cycles: bool, reuse: bool) -> str:
    # Sums then come out the same on any number of cores, and ExecuTorch can run in a fork.
    torch.set_num_threads(1)
    return accuracy_table(names, with_cycles or group == "held-out", reuse)


def main() -> None:
    options = parse_options()
    require_one_vela()
    for group, names in options.groups.items():
        if names and options.honesty:
            publish(group, honesty_table(names), write=False)
        elif names:
            publish(
                group, measure_group(group, names, options.cycles, options.reuse), options.write
            )


if __name__ == "__main__":
    main()
