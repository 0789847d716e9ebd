"""The demo, from an installed wheel on any system, in a folder with spaces and non-ASCII letters.

Usage: demo.py [WICK], where WICK takes the place of the wheel's command. Prints a digest of each
digits program, so that systems can be compared.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy
import wick

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
U55 = ["--target", "ethos-u55-128"]
VARIANTS = {"vela": U55, "wick": [*U55, "--codegen", "wick"], "m55": ["--target", "cortex-m55"]}


def command(*arguments):
    program = (
        sys.argv[1] if sys.argv[1:] else shutil.which("wick", path=sysconfig.get_path("scripts"))
    )
    done = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check(folder):
    digits = shutil.copytree(EXAMPLES / "digits", folder / "mes chiffres é")
    model, calibration, test, labels = (
        digits / name for name in ("model.pt2", "calibration.npz", "test.npz", "labels.npy")
    )
    os.environ["WICK_CACHE"] = str(folder / "caché")
    for name, options in VARIANTS.items():
        program, results = folder / f"{name} Ω.pte", folder / "résultats 日.npz"
        command("compile", model, *options, "--calibration", calibration, "-o", program)
        assert results.name in command("run", program, "--input", test, "-o", results).stderr
        with numpy.load(results) as arrays:
            classes = arrays["output_0"].argmax(-1).ravel()
        assert (classes == numpy.load(labels)).mean() > 0.98  # PyTorch's top-1 is 98.61%
        report = command("compare", model, program, "--input", test, "--min-sqnr", "35", "--json")
        assert json.loads(report.stdout)["passed"]
        print(name, hashlib.sha256(program.read_bytes()).hexdigest())
    command("bundle", program, "--name", "digits", "-o", folder / "micro logiciel é" / "src")
    assert (folder / "micro logiciel é/src/digits.h").exists()
    assert list(folder.glob("caché/*/*.vela"))

    compiled = wick.compile(model.read_bytes(), U55[1], dict(numpy.load(calibration)))
    assert compiled.program == (folder / "vela Ω.pte").read_bytes()
    assert wick.load(compiled).forward(numpy.load(test)["image"][0]).argmax() == classes[0]

    keywords = shutil.copytree(EXAMPLES / "keywords", folder / "mots clés")
    sounds = ["--calibration", keywords / "calibration.wav"]
    command(
        "compile", keywords / "model.pt2", *U55, *sounds, "--keep", folder / "gardé", "-o", program
    )
    command("run", program, "--input", keywords / "speech.wav", "-o", results)
    assert list(folder.glob("gardé/*_vela.npz"))


if __name__ == "__main__":
    sys.stdout.reconfigure(newline="\n")
    with tempfile.TemporaryDirectory(prefix="wick démo Ω日 ") as name:
        check(Path(name))
