"""Python's values, written as the command line has them."""

import ctypes
import math
import numbers
import operator
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy

from . import _abi
from ._errors import OptionError

PathLike: TypeAlias = str | os.PathLike[str]
Numbers: TypeAlias = float | Iterable[float] | str
Resize: TypeAlias = Literal["crop", "stretch"]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def text(keyword: str, value: PathLike | None) -> bytes | None:
    if value is None:
        return None
    if not is_path(value):
        raise TypeError(f"{keyword} takes a string, not {type(value).__name__}")
    encoded = os.fsencode(value)
    if not encoded or b"\0" in encoded:
        raise OptionError(f"{keyword} is empty or holds a null character: {value!r}")
    return encoded


def choice(keyword: str, value: str | None, *choices: str) -> bytes | None:
    if value is not None and value not in choices:
        raise OptionError(f"{keyword} takes {' or '.join(map(repr, choices))}, not {value!r}")
    return text(keyword, value)


def strings(keyword: str, values: str | Iterable[str] | None) -> _abi.Strings:
    listed = [values] if isinstance(values, str) else list(values or ())
    items = (ctypes.c_char_p * len(listed))(*(text(keyword, value) for value in listed))
    return _abi.Strings(items, len(listed))


def _spelling(value: Any) -> str:
    """Numbers and shapes are lists with commas. A type of NumPy's or PyTorch's has its name."""
    if isinstance(value, str):
        return value
    if isinstance(value, type) or type(value).__name__.lower().endswith("dtype"):
        name = getattr(value, "__name__", str(value))
        return name.removeprefix("torch.").replace("float32", "float")
    plain = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(plain, list | tuple) and all(isinstance(item, int | float) for item in plain):
        return ",".join(map(str, plain))  # a zero point beside a scale stays whole
    return ",".join(map(str, numpy.ravel(plain).tolist()))


def shapes(keyword: str, value: Any) -> _abi.Strings:
    """As `settings`, where a list of shapes asks for a method for each."""

    def joined(item: Any) -> Any:
        is_nested = isinstance(item, list | tuple) and item and isinstance(item[0], list | tuple)
        return "/".join(map(_spelling, item)) if is_nested else item

    if isinstance(value, Mapping):
        return settings(keyword, {name: joined(item) for name, item in value.items()})
    return settings(keyword, joined(value))


def settings(keyword: str, value: Any) -> _abi.Strings:
    """One value for all, a mapping from names to values, or a list of the command line's words."""
    if isinstance(value, Mapping):
        words = [
            f"{getattr(name, '__name__', name)}={_spelling(item)}" for name, item in value.items()
        ]
    elif isinstance(value, list | tuple) and all(isinstance(word, str) for word in value):
        words = list(value)
    else:
        words = [] if value is None else [_spelling(value)]
    return strings(keyword, words)


def words(listed: _abi.Strings) -> list[str]:
    return [os.fsdecode(word) for word in listed.items[: listed.count]]


def count(keyword: str, value: int | None) -> int:
    if value is not None and not 1 <= operator.index(value) < 2**31:
        raise OptionError(f"{keyword} takes a whole number from 1 up, not {value!r}")
    return int(value or 0)


def number(keyword: str, value: float | None) -> float:
    if value is not None and not math.isfinite(value):
        raise OptionError(f"{keyword} takes a number, not {value!r}")
    return float(value or 0)


def size(keyword: str, value: int | str | None) -> int:
    """As in a linker script, K, KB and KiB all mean 1024."""
    if value is None:
        return 0
    amount = float(value) if isinstance(value, numbers.Real) else 0
    if match := re.fullmatch(
        r"(\d+|\d*\.\d+(?= ?[KMG])) ?(?:([KMG])(?:I?B)?|B?)", str(value).upper()
    ):
        amount = float(match[1]) * 1024 ** " KMG".index(match[2] or " ")
    if not 1 <= amount < 2**53:
        raise OptionError(f"{keyword} takes a size such as 65536, '512K' or '1.5M', not {value!r}")
    return int(amount)


def images(resize: Resize | None, mean: Numbers | None, std: Numbers | None) -> _abi.ImageOptions:
    return _abi.ImageOptions(
        resize=choice("image_resize", resize, "crop", "stretch"),
        mean=None if mean is None else text("image_mean", _spelling(mean)),
        std=None if std is None else text("image_std", _spelling(std)),
    )
