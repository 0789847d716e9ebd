"""The commands of the tutorials work, and print the lines that they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness.paths import ROOT, WICK, shared


def follow(page, count, folder, **variables):
    text = (ROOT / page).read_text().replace("\\\n", "")
    steps = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL)).split("$ ")[1:]
    assert len(steps) == count
    variables["PATH"] = f"{WICK.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    for command, *shown in map(str.splitlines, steps):
        process = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | variables,
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )
        printed = process.stdout + process.stderr
        assert process.returncode == 0, printed
        assert set(shown) - {"..."} <= set(printed.splitlines()), printed


def test_a_first_model(tmp_path):
    follow("docs/guide/start.md", 7, tmp_path, digits=ROOT / "examples/digits")


def test_a_detector_for_a_board(tmp_path):
    follow("examples/detector/README.md", 4, tmp_path, detector=ROOT / "examples/detector")


def test_a_public_wake_word(tmp_path):
    follow("examples/wake-word/README.md", 6, tmp_path, model=shared("public/okay_nabu.tflite"))
