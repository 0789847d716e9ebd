"""The peers' slow figures, which recorded.json keeps with the versions that gave them."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.cli import wick
from harness.paths import ROOT, VELA

FILE = Path(__file__).with_suffix(".json")
# Wick's timing model gives the peers' cycles too. If it has changed, so have these programs' times.
YARDSTICKS = ("u55.pte", "u65-nhwc.pte", "u85.pte", "float-layer.pte")


def versions() -> str:
    return f"Vela {version('ethos-u-vela')} and ExecuTorch {version('executorch')}"


def require_one_vela() -> None:
    ours = subprocess.run([VELA, "--version"], capture_output=True, text=True, check=True).stdout
    if ours.strip() != version("ethos-u-vela"):
        sys.exit(f"Wick has Vela {ours.strip()} but ExecuTorch has {version('ethos-u-vela')}")


@functools.cache
def conditions() -> dict[str, Any]:
    profiles = (wick("profile", ROOT / "tests/released" / name, "--json") for name in YARDSTICKS)
    return {
        **{package: version(package) for package in ("executorch", "ethos-u-vela")},
        "yardstick": sum(json.loads(profile.stdout)["cycles"] for profile in profiles),
    }


def recorded(name: str, measure: Callable[[], Any], reuse: bool) -> Any:
    """What `measure` returns. It is called only if there is no record under today's conditions."""
    rows = json.loads(FILE.read_text())
    if reuse and rows.get(name, {}).get("with") == conditions():
        return rows[name]["result"]
    print(f"{name}: measuring, for {FILE.relative_to(ROOT)}", file=sys.stderr)
    rows[name] = {"result": measure(), "with": conditions()}
    lines = (f"{json.dumps(key)}: {json.dumps(rows[key])}" for key in sorted(rows))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return rows[name]["result"]
