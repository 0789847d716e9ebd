"""Writes the programs and data of this folder with Wick 0.1.0: record.py WICK, from the root.

Each line of programs.txt is a program's name, its model and its options. tests/cli/released.sh
requires that today's Wick still takes them all, so they are not to be recorded again with a later
version: give that one a folder of its own.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

HERE = Path("tests/released")
FOLDERS = {"digits": Path("examples/digits"), "keywords": HERE / "keywords"}
BOARD = """; Carte d'évaluation, 2 µs
[System_Config.Board]
core_clock=200e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
OffChipFlash_clock_scale=0.125

[Memory_Mode.Shared]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
"""


class Relu6(nn.Module):
    """Its channels differ in size, so that the quantizer equalises them."""

    def __init__(self):
        super().__init__()
        self.stem, self.head = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 4, 3, stride=2)
        self.stem.weight.data *= torch.logspace(-1, 0.7, 8).view(8, 1, 1, 1)

    def forward(self, image):
        return self.head(nn.functional.relu6(self.stem(image)))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.query = nn.Embedding(20, 8), nn.Linear(8, 8)

    def forward(self, tokens, mask):
        x = self.words(tokens)
        scores = (self.query(x) @ x.mT / 4).masked_fill(mask[:, None] == 0, -1e9)
        return scores.softmax(-1) @ x


class Joined(nn.Module):
    def __init__(self):
        super().__init__()
        self.boxes, self.scores = nn.Linear(6, 4), nn.Linear(6, 3)

    def forward(self, x):
        return torch.cat([self.boxes(x) * 300, self.scores(x).sigmoid()], -1)


def export(name, module, **calls):
    program = torch.export.export(module.eval(), tuple(each[0] for each in calls.values()))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it holds absolute paths
    torch.export.save(program, HERE / f"{name}.pt2")
    np.savez_compressed(HERE / f"{name}.npz", **calls)


def write_models_and_data():
    torch.manual_seed(0)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    export("relu6", Relu6(), image=(torch.randint(256, (8, 1, 3, 6, 6)) / 255 - mean) / std)
    mask = (torch.arange(6) < torch.randint(2, 7, (8, 1, 1))).long()
    export("attention", Attention(), tokens=torch.randint(20, (8, 1, 6)), mask=mask)
    export("joined", Joined(), x=torch.randn(8, 1, 6))
    for name, source in ("digits", "test.npz"), ("keywords", "calibration.npz"):
        arrays = np.load(FOLDERS[name] / source)
        np.savez_compressed(HERE / f"{name}.npz", **{key: arrays[key][:16] for key in arrays})
    (HERE / "board.ini").write_text(BOARD, encoding="utf-16", newline="\r\n")


def main(wick):
    write_models_and_data()
    for name, model, *options in map(str.split, (HERE / "programs.txt").read_text().splitlines()):
        source, data = HERE / f"{model}.pt2", HERE / f"{model}.npz"
        program, calibration = HERE / f"{name}.pte", data
        if not source.exists():
            source, calibration = FOLDERS[model] / "model.pt2", FOLDERS[model] / "calibration.npz"
        if name == "float-layer":
            options += ["--report", HERE / "report.json"]
        command = [wick, "compile", source, "--calibration", calibration, *options, "-o", program]
        subprocess.run(command, check=True)
        if name != "u85":  # which that Wick cannot run
            result = HERE / f"{name}.out.npz"
            subprocess.run([wick, "run", program, "--input", data, "-o", result], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
