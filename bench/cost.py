"""The time and the memory that a whole compile takes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.paths import WICK

SAMPLE_SECONDS = 0.01


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def resident_bytes(process: int) -> int:
    """Of a process and all its descendants, so that a Vela beside the compiler counts."""
    total = 0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        total += pages * os.sysconf("SC_PAGE_SIZE")
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            total += sum(resident_bytes(int(child)) for child in children.read_text().split())
    return total


def cost_of(command: list[Any]) -> Cost:
    samples, finished = [0], threading.Event()
    every_core = {**os.environ, "OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=every_core
    )

    def sample() -> None:
        while not finished.wait(SAMPLE_SECONDS):
            samples.append(resident_bytes(process.pid))

    threading.Thread(target=sample, daemon=True).start()
    _, printed = process.communicate()
    seconds = time.perf_counter() - start
    finished.set()
    if process.returncode != 0:
        raise RuntimeError(f"{command} failed: {printed.decode()[-2000:]}")
    return Cost(seconds, max(samples))


def compile_cost(tool: str, model: Any, target: str) -> Cost:
    """Of three runs, the one with the median time."""
    commands: dict[str, list[Any]] = {
        "wick": [WICK, "compile", "--no-cache"],
        "executorch": [sys.executable, Path(__file__).with_name("executorch_flow.py")],
    }
    with tempfile.TemporaryDirectory() as folder:
        arguments = [model.path, "--target", target, "--calibration", model.calibration]
        costs = [cost_of([*commands[tool], *arguments, "-o", f"{folder}/m.pte"]) for _ in range(3)]
    return sorted(costs, key=lambda cost: cost.seconds)[1]
