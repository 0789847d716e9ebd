"""An exception for each way in which a call can fail."""

import inspect
import warnings
from typing import Any


class Error(Exception):
    """The base of Wick's exceptions. The message gives the cause and the cure."""


class OptionError(Error, ValueError):
    """The request itself is wrong, as with an unknown target."""


class InputError(Error, ValueError):
    """A model, a program or data is damaged or of the wrong kind."""


class UnsupportedError(Error):
    """The request is valid, but beyond what Wick or the target can do."""


class NotMetError(Error):
    """A budget, threshold or check that was asked for is not met."""

    comparison: Any = None
    """From `compare`, the `Comparison` that fell short."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class VelaError(Error):
    """Vela is missing, or failed."""


class InternalError(Error):
    """A bug in Wick."""


class WickWarning(UserWarning):
    """The call goes on, but its result may not be what was meant."""


def warn(message: str) -> None:
    """Attributes the warning to the line that called Wick."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WickWarning, stacklevel=level)
