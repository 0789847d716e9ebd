"""Tells the build backend to require the Vela that requirements/vela.txt pins."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    return {"dependencies": Path("requirements/vela.txt").read_text().split()}
