"""Compiling TOSA with Wick's own code generator, and checking it against the reference model."""

import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import reference
from harness.metrics import assert_identical
from harness.paths import WICK

from npu.vela import SETUPS, SYSTEMS, Refused, emulate

GENERATOR = WICK.with_name("generate-ethosu")
OWN_SETUPS = tuple(setup for setup in SETUPS if setup.family != "u85")


@dataclass
class Binary:
    path: Path  # in Vela's raw format
    sram_bytes: int
    cycles: int
    seconds: float


def own_setups_for(name, thorough=False):
    """Every size, each in a memory mode that `name` decides; or in all of them."""
    choose, sizes = random.Random(name).choice, dict.fromkeys(s.accelerator for s in OWN_SETUPS)
    some = [choose([each for each in OWN_SETUPS if each.accelerator == size]) for size in sizes]
    return OWN_SETUPS if thorough else some


def generate(tosa, setup, budget=None, conservative=False):
    """A setup with the least SRAM has a budget of 0, unless another is given."""
    budget = -(not setup.least_sram) if budget is None else budget
    path = Path(tosa).with_name(f"own-{setup}.npz")
    words = [tosa, path, setup.accelerator, SYSTEMS[setup.family], setup.memory_mode, str(budget)]
    process = subprocess.run(
        [GENERATOR, *words, *["conservative"] * conservative], capture_output=True, text=True
    )
    if process.returncode:
        kind = Refused if "code generator refused" in process.stderr else AssertionError
        raise kind(f"{setup}: exit {process.returncode}: {process.stderr.strip()}")
    sram_bytes, cycles, seconds = process.stdout.split()
    return Binary(path, int(sram_bytes), int(cycles), float(seconds))


class Case:
    """A graph in a file, with the reference model's outputs for its inputs."""

    def __init__(self, graph, outputs, folder):
        self.path, self.inputs = folder / "graph.tosa", graph.inputs
        self.path.write_bytes(graph.finish(outputs))
        self.expected = reference.run_partition(self.path, self.inputs)

    def check(self, setup, **options):
        """The binary gives every bit, and the emulator finds nothing to mend."""
        binary = generate(self.path, setup, **options)
        (results,), _ = emulate(binary.path, [self.inputs], self.expected, may_mend=False)
        assert_identical(self.expected, results, f"the emulator on {binary.path}")
        return binary
