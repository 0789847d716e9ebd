"""Compiles many graphs of textual.py for each family of NPU, and counts failures and repairs.

PYTHONPATH=tests/conformance python -m random_graphs.sweep FIRST:END [FAMILY...]

A family may also be cortex-m55 or cortex-m4.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness.cli import wick

from random_graphs.textual import write_graph

# The smallest come most often, as Vela has the least room there.
FAMILIES = {
    "u55": ((32, 32, 64, 64, 128, 256), ("Shared_Sram", "Sram_Only")),
    "u65": ((256, 512), ("Dedicated_Sram_384KB", "Shared_Sram", "Sram_Only")),
    "u85": ((128, 128, 128, 256, 512, 1024, 2048), ("Sram_Only", "Dedicated_Sram_384KB")),
}
# With Wick's own code generator, which may need no repairs.
FAMILIES |= {f"{name}-wick": FAMILIES[name] for name in ("u55", "u65")}


CORTEX_M = "cortex-m55", "cortex-m4"


def options_for(seed, family):
    pick = random.Random(f"{family} {seed}").choice
    if family in CORTEX_M:
        return [f"--target={family}", f"--quant={pick(['a8w8', 'a8w8', 'a16w8', 'a8w4'])}"]
    sizes, memory_modes = FAMILIES[family]
    npu, _, is_own = family.partition("-")
    own_choices = [["--codegen=wick", *more] for more in ([], [], ["--conservative"])]
    return [
        f"--target=ethos-{npu}-{pick(sizes)}",
        f"--memory-mode={pick(memory_modes)}",
        f"--quant={pick(['a8w8', 'a8w8', 'a16w8'])}",
        f"--effort={pick(['fast', 'fast', 'normal'])}",
        *pick(own_choices if is_own else [[], [], [], ["--vela-flag=--optimise=Size"]]),
    ]


def compile_graph(seed, family, folder):
    """Returns the `npu` part of the report. Raises AssertionError unless all was verified."""
    write_graph(seed, folder)
    model, data, report = folder / "model.wir", folder / "calibration.npz", folder / "report.json"
    options = "--verify", "--no-cache", "--threads=1", *options_for(seed, family)
    wick(
        "compile",
        model,
        "--calibration",
        data,
        *options,
        "-o",
        folder / "m.pte",
        "--report",
        report,
    )
    npu = json.loads(report.read_text())["npu"]
    assert not npu["partitions"] or (npu["verified_samples"] and npu["verified_random_inputs"]), npu
    assert not (family.endswith("wick") and npu["repairs"]), npu["repairs"]
    return npu


def sweep(seeds, families):
    """Prints each failure and repair, and the totals so far now and then. Returns the failures."""
    totals = {family: Counter() for family in families}
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            for family in families:
                totals[family]["graphs"] += 1
                try:
                    npu = compile_graph(seed, family, Path(folder))
                except AssertionError as error:
                    totals[family]["failed"] += 1
                    print(f"{family} {seed} failed: {error}")
                    continue
                totals[family]["on the NPU"] += npu["partitions"] > 0
                totals[family]["repaired"] += bool(npu["repairs"])
                for repair in npu["repairs"]:
                    totals[family][repair["remedy"]] += 1
                    print(f"{family} {seed} {repair['remedy']} {repair['op']}: {repair['failure']}")
            if seed % 100 == 99 or seed == seeds[-1]:
                print(
                    f"to {seed}:", {name: dict(each) for name, each in totals.items()}, flush=True
                )
    return sum(each["failed"] for each in totals.values())


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1].split(":")))
    sys.exit(sweep(seeds, sys.argv[2:] or list(FAMILIES)) > 0)
