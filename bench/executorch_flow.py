"""Compiles a model with ExecuTorch's Arm flow. Timed as a whole process, as `wick compile` is."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from harness import peer


def read_calls(program: Any, path: Path) -> list[tuple[torch.Tensor, ...]]:
    with np.load(path) as file:
        arrays = [torch.from_numpy(file[name]) for name in program.graph_signature.user_inputs]
    return list(zip(*arrays, strict=True))


def lower(model: Path, calibration: Path, target: str, quant: str = "a8w8") -> Any:
    program = torch.export.load(model)
    return peer.lower(program, read_calls(program, calibration), target, quant)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--calibration", type=Path, required=True)
    parser.add_argument("-o", dest="output", type=Path, required=True)
    options = parser.parse_args()
    lowered = lower(options.model, options.calibration, options.target)
    options.output.write_bytes(lowered.edge.to_executorch().buffer)


if __name__ == "__main__":
    main()
