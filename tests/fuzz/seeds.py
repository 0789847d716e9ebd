"""seeds.py WICK FOLDER [--quick]

Writes a folder of seeds for each fuzz target. They come from the examples, the text tests, and the
models that the conformance tests have exported on this machine, if any, through the program WICK.
"""

import hashlib
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import arrays
import samples
import slices

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = Path(os.environ.get("WICK_TOOLS", Path.home() / ".cache/wick")) / "conformance"
LONGEST = 16384
LONGEST_GRAPH = 1200  # a few unrolled layers would take most of the time
DESCRIPTORS = {"f32": "<f4", "i64": "<i8", "i32": "<i4", "i16": "<i2", "i8": "<i1", "u8": "<u1"}
DESCRIPTORS["bool"] = "<b1"
TARGETS = ["ethos-u55-128", "ethos-u65-256", "ethos-u55-32", "ethos-u85-256", "ethos-u85-1024"]
TARGETS += ["cortex-m55", "cortex-m4"]


def spread(items, count):
    return items[:: max(1, len(items) // count)][:count]


def vela_block(program, name):
    start = program.index(name.ljust(16, b"\0"))
    (size,) = struct.unpack_from("<I", program, start + 16)
    return program[start + 32 : start + 32 + size]


class Seeds:
    def __init__(self, wick, folder, scratch):
        self.program, self.folder, self.scratch = wick, folder, scratch

    def add(self, target, data):
        (self.folder / target).mkdir(parents=True, exist_ok=True)
        if len(data) <= LONGEST:
            (self.folder / target / hashlib.sha1(data).hexdigest()).write_bytes(data)

    def wick(self, *arguments):
        """The output, or None if the model is refused, as a slice or a test's graph may be."""
        done = subprocess.run([self.program, *arguments], capture_output=True, cwd=self.scratch)
        if done.returncode not in (0, 1):
            sys.exit(f"wick {' '.join(arguments)} failed: {done.stderr.decode()}")
        return done.stdout if done.returncode == 0 else None

    def add_model(self, members):
        """Returns its graph as text, or None."""
        self.add("pt2", json.dumps(members, separators=(",", ":")).encode())
        files = {f"model/{name}": slices.member_bytes(value) for name, value in members.items()}
        (self.scratch / "model.pt2").write_bytes(arrays.archive(files))
        return self.wick("opt", "model.pt2")

    def add_compiled(self, text, target):
        (self.scratch / "model.wir").write_bytes(text)
        inputs = re.findall(r'^  %\w+ = input name="(\w+)" : (\w+)<(.*?)>', text.decode(), re.M)
        data = {
            f"{name}.npy": arrays.npy(DESCRIPTORS[dtype], [*map(int, re.findall(r"\d+", shape))])
            for name, dtype, shape in inputs
        }
        (self.scratch / "data.npz").write_bytes(arrays.archive(data))
        options = ["--target", target, "--calibration", "data.npz"]
        if self.wick("compile", "model.wir", *options, "--keep", "kept", "-o", "model.pte") is None:
            return
        program = (self.scratch / "model.pte").read_bytes()
        self.add("pte", program)
        for path in self.scratch.glob("kept/*.tosa"):
            self.add("tosa", path.read_bytes())
            path.unlink()
        if b"COP1" in program:
            if self.wick("compile", "model.wir", *options, "-o", "m.tflite"):
                self.add("pte", (self.scratch / "m.tflite").read_bytes())
            blocks = [vela_block(program, name) for name in (b"cmd_data", b"weight_data")]
            self.add("stream", b"WEIGHTS:".join(blocks))


def models(quick):
    """Two slices for each operator, and whole models where state or control flow is the point."""
    paths = sorted(ROOT.glob("examples/*/model.pt2"))
    for family in [] if quick else ["operators", "further", "prequantized", "state"]:
        paths += sorted(EXPORTS.glob(f"{family}-*/model*.pt2"))
    by_operator = {}
    for path in paths:
        export = slices.Export(path)
        yield export.whole()
        for operator, model in export.slices():
            by_operator.setdefault(operator, []).append(model)
    for found in by_operator.values():
        yield from spread(found, 2)


def main(wick, folder, quick):
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Seeds(wick, folder, Path(scratch))
        for data in arrays.seeds():
            seeds.add("npy", data)
        for data in samples.seeds():
            seeds.add("samples", data)
        for data in samples.settings((ROOT / "tests/released/board.ini").read_text("utf-16")):
            seeds.add("settings", data)
        for path in [] if quick else sorted(EXPORTS.glob("stock-*/model.pte")):
            seeds.add("pte", path.read_bytes())
        node_cases = [] if quick else sorted(EXPORTS.glob("onnx-node-cases-*/*.onnx"))
        for path in sorted(ROOT.glob("tests/fuzz/onnx/*.onnx")) + node_cases:
            seeds.add("onnx", path.read_bytes())
        cases = [] if quick else sorted(EXPORTS.glob("tflite-cases/*.tflite"))
        for path in sorted(ROOT.glob("tests/fuzz/tflite/*.tflite")) + cases:
            seeds.add("tflite", path.read_bytes())

        graphs = [seeds.add_model(model) for model in models(quick)]
        seeds.add("pt2", (seeds.scratch / "model.pt2").read_bytes())
        for path in sorted(ROOT.glob("tests/text/**/*.wir")):
            graphs += re.findall(rb"^graph \{$.*?^\}\n", path.read_bytes(), re.M | re.S)
        graphs = [text for text in graphs if text and len(text) <= LONGEST]
        for text in graphs:
            if len(text) <= LONGEST_GRAPH:
                seeds.add("text", text)
        for text in spread(graphs, 40) if quick else graphs:
            for target in "cpu", "tosa-fp", "tosa-int":
                seeds.add_compiled(text, target)
        layers = [text for text in graphs if b" = conv " in text]
        count = 4 if quick else 40
        for i, text in enumerate(spread(layers, count) + spread(graphs, 2 * count)):
            seeds.add_compiled(text, TARGETS[i % len(TARGETS)])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), "--quick" in sys.argv)
