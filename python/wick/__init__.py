"""Compiles trained models for Arm Ethos-U NPUs and Cortex-M processors, and runs them on a PC.

    exported = torch.export.export(model.eval(), (example,))
    compiled = wick.compile(exported, target="ethos-u55-128", calibration=loader)
    logits = wick.load(compiled).forward(example)
    wick.bundle(compiled, "firmware")

A keyword means what the command line's option of the same name does. PyTorch is never imported.
"""

from ._abi import function as _function
from ._bundle import bundle
from ._compare import Comparison, compare
from ._compile import Compiled, compile
from ._errors import (
    Error,
    FileError,
    InputError,
    InternalError,
    NotMetError,
    OptionError,
    UnsupportedError,
    VelaError,
    WickWarning,
)
from ._profile import profile
from ._program import Port, Program, State, inspect, load

__version__: str = _function("wick_version")().decode()

__all__ = [
    "Comparison",
    "Compiled",
    "Error",
    "FileError",
    "InputError",
    "InternalError",
    "NotMetError",
    "OptionError",
    "Port",
    "Program",
    "State",
    "UnsupportedError",
    "VelaError",
    "WickWarning",
    "bundle",
    "compare",
    "compile",
    "inspect",
    "load",
    "profile",
]
