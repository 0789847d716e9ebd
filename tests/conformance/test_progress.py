"""Long work says how it is getting on."""

import os
import pty
import subprocess
import sys

import pytest
from harness.cli import U55, wick
from harness.paths import ROOT, WICK
from wick import _progress

DIGITS = ROOT / "examples/digits"
MODEL, DATA = DIGITS / "model.pt2", DIGITS / "calibration.npz"
COMMAND = ["compile", MODEL, "--target", U55, "--calibration", DATA, "-o"]
SCRIPT = f"import sys, wick; wick.compile('{MODEL}', '{U55}', '{DATA}', output=sys.argv[1])"


def on_terminal(*command):
    """What the command writes to standard error."""
    screen, terminal = pty.openpty()
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment)
    os.close(terminal)
    written = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises(OSError):  # once the command ends
        while True:
            written += file.read(4096)
    assert process.wait() == 0
    return written.decode()


@pytest.mark.parametrize("command", ([WICK, *COMMAND], [sys.executable, "-c", SCRIPT]))
def test_a_terminal_shows_each_stage_on_one_line(command, tmp_path):
    shown = on_terminal(*command, tmp_path / "model.pte")
    stages = "reading the model", "calibrating on sample 1 of", "quantizing", "generating code"
    assert sorted(stages, key=shown.index) == list(stages)
    assert "\n" not in shown and shown.rpartition("\r")[2] in ("", "\033[K")


def test_a_log_gets_nothing_of_short_work(tmp_path):
    assert wick(*COMMAND, tmp_path / "model.pte").stderr == ""


def test_a_log_gets_a_line_after_a_silence(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(_progress.time, "monotonic", lambda: now)
    progress = _progress.Progress()
    for now in range(0, 70, 10):
        progress.show(f"at {now}")
    assert capsys.readouterr().err == "wick: at 30\nwick: at 60\n"
