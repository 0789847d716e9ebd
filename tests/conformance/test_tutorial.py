"""The tutorials, from a checkout. test_install.py follows them from the wheel."""

import os
import subprocess

import pytest
from harness.cli import wick
from harness.model import import_file
from harness.paths import ROOT
from harness.tutorials import TUTORIALS, follow, steps_of


def activated():
    listing = subprocess.check_output(["sh", "-c", ". scripts/activate && env -0"], cwd=ROOT)
    return dict(os.fsdecode(item).split("=", 1) for item in listing.split(b"\0") if item)


@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial(name, tmp_path):
    follow(name, tmp_path, activated())
    if name == "keywords":
        assert "wick::stft" in wick("profile", tmp_path / "spotter.pte").stdout


def test_the_keywords_shown_are_those_in_the_recording():
    _, heard = steps_of("keywords")[-1]
    assert [line.split()[-1] for line in heard] == ["yes", "stop", "no", "go"]


def test_the_text_shown_is_what_the_model_was_trained_on():
    train = import_file(ROOT / "examples/text/train.py")
    expected = "".join(train.ALPHABET[token] for token in train.counting(47, train.CONTEXT))
    assert [shown for _, shown in steps_of("text")].count([expected]) == 2
