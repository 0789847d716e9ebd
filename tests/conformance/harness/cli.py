"""Running the `wick` program."""

import json
import resource
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.model import load_outputs
from harness.paths import WICK

U55, U65, U85 = "ethos-u55-128", "ethos-u65-256", "ethos-u85-256"
TIMEOUT_SECONDS = 900


def wick(*arguments, status=0):
    """Runs wick and requires that exit status. Returns the process, with its output as text."""
    assert WICK.exists(), f"{WICK} is missing; run make"
    command = [str(word) for word in (WICK, *arguments)]
    process = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS
    )
    if process.returncode != status:
        raise AssertionError(
            f"exit {process.returncode}, not {status}: {process.stderr.strip()[-3000:]}\n"
            f"$ {shlex.join(command)}"
        )
    return process


@dataclass
class Program:
    """A compiled program, and what the compiler said of it."""

    path: Path
    report: dict
    stderr: str
    command: tuple = ()

    @property
    def cpu_ops(self):
        return self.report["cpu_ops"]

    @property
    def ports(self):
        """The inputs and outputs, as `wick inspect` describes them."""
        return json.loads(wick("inspect", self.path, "--json").stdout)

    @property
    def partitions(self):
        """The TOSA files, in order. Keeping them bypasses Vela's cache, so it is done on demand."""
        keep = self.path.parent / "keep"
        if not keep.exists():
            wick(*self.command, "-o", self.path, "--keep", keep)
        files = keep.glob("partition_*.tosa")
        return sorted(files, key=lambda file: int(file.stem.split("_")[1]))

    def run(self, data, *options):
        """The outputs of `wick run` on the file `data`, as a list of arrays."""
        result = self.path.with_name("output.npz")
        wick("run", self.path, "--input", data, "-o", result, *options)
        return load_outputs(result)


def compile_model(model, target, folder, *options):
    """Compiles a harness.model.Model into a new subfolder of `folder`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    folder /= f"{target}.{len(list(folder.glob(f'{target}.*')))}"
    folder.mkdir()
    program, report = folder / "model.pte", folder / "report.json"
    if target not in ("cpu", "tosa-fp") and model.calibration.exists():
        options = ("--calibration", model.calibration, *options)
    command = "compile", model.path, "--target", target, *options
    process = wick(*command, "-o", program, "--report", report)
    return Program(program, json.loads(report.read_text()), process.stderr, command)


def capped(*arguments, mebibytes):
    """Runs wick in that much address space and five seconds of processor time."""

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    return subprocess.run([WICK, *arguments], preexec_fn=limit, capture_output=True, text=True)
