"""Where things are. The variables WICK, WICK_SHARED and WICK_TOOLS override the defaults."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
WICK = Path(os.environ.get("WICK", ROOT / "build" / "wick")).absolute()
SHARED = Path(os.environ.get("WICK_SHARED", ROOT.parent / "shared")).absolute()
TOOLS = Path(os.environ.get("WICK_TOOLS", Path.home() / ".cache" / "wick")).absolute()
VELA = TOOLS / "vela" / "bin" / "vela"
CACHE = TOOLS / "conformance"


def shared(relative):
    """A file or folder of shared/, which has to exist: a missing oracle is not a pass."""
    path = SHARED / relative
    assert path.exists(), f"{path} is missing; set WICK_SHARED to the folder of shared models"
    return path
