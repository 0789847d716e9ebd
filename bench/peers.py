"""Measures Wick beside ExecuTorch and TFLite + Vela, for docs/reference/benchmarks.md."""

import argparse
import os
import re
import sys
from pathlib import Path

import accuracy
from cost import compile_cost
from flows import SHARED_MODELS, TOOLS, flows_for, load_subject, measure
from harness.cli import U55, U65, U85
from harness.docs import replace_section
from harness.paths import ROOT
from networks import SIZES
from recorded import require_one_vela, versions
from tables import Results, all_tables, cells

MODELS = [*SHARED_MODELS, *SIZES]
TUNED_MODELS = [*SHARED_MODELS, "mobilenet_v2"]
SMALL_MODELS = [
    *("unet", "squeezenet", "wav2letter", "resnet18", "shufflenet_v2", "mobilenet_v3_small"),
    *("conformer", "llama", "detector", "lraspp", "efficientnet_b0", "deit_tiny", "gru", "lstm"),
]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    choices, usual = ["shared", *MODELS], "default: the held-out, the tuned and the small models"
    add("--models", nargs="+", choices=choices, default=[], metavar="MODEL", help=usual)
    add("--targets", nargs="+", default=[U55, U65, U85], metavar="TARGET")
    add("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    add("--small", action="store_true", help="give networks the small inputs of the tests")
    add("--reuse", action="store_true", default=True, help="take recorded figures; the default")
    add("--record", dest="reuse", action="store_false", help="measure ExecuTorch again")
    add("--untimed", action="store_true", default=True, help="the default")
    add("--timed", dest="untimed", action="store_false", help="add both tools' compile time")
    add("--write", action="store_true", help="put the tables into docs/reference/benchmarks.md")
    options = parser.parse_args()
    groups = [SHARED_MODELS if name == "shared" else [name] for name in options.models]
    options.models = [name for group in groups for name in group]
    return options


def provenance(section: str) -> str:
    if section != "cost":
        return f"With {versions()}."
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else os.uname().machine}"
    return f"With {versions()}, on {machine}."


def compare_tools(options: argparse.Namespace) -> None:
    subjects = {name: load_subject(name, not options.small) for name in options.models}

    results: Results = {}
    for name, subject in subjects.items():
        for target in options.targets:
            results[name, target] = {}
            for flow in (flow for flow in flows_for(name) if flow.split()[0] in options.tools):
                figures = results[name, target][flow] = measure(
                    subject, target, flow, options.reuse
                )
                line = "; ".join(f"{what}: {value}" for what, value in cells(figures).items())
                print(f"{name} {target} {flow}: {figures.error or line}", file=sys.stderr)

    costs = {}
    if not options.untimed and {"wick", "executorch"} <= set(options.tools):
        for name in (name for name in subjects if name in TUNED_MODELS):
            job = subjects[name].model, options.targets[0]
            costs[name] = compile_cost("wick", *job), compile_cost("executorch", *job)

    tables = all_tables(results, subjects, costs)
    if options.small:
        tables = {"small": tables["executorch"]}
    for section, table in tables.items():
        if table:
            print(f"\n## {section}\n\n{table}")
        if table and options.write:
            page = ROOT / "docs/reference/benchmarks.md"
            replace_section(page, section, f"{table}\n\n{provenance(section)}")


def main() -> None:
    options = parse_options()
    require_one_vela()
    if options.models:
        compare_tools(options)
        return
    table = accuracy.measure_group("held-out", accuracy.GROUPS["held-out"], True, options.reuse)
    accuracy.publish("held-out", table, options.write)
    small = {"models": SMALL_MODELS, "targets": [U55], "small": True}
    for choice in ({"models": TUNED_MODELS}, small):
        compare_tools(argparse.Namespace(**vars(options) | choice))


if __name__ == "__main__":
    main()
