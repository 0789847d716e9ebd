"""Models and data for several methods, as the library's lists of METHOD=PATH."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from . import _abi, _files, _options
from ._data import Array, data_files
from ._errors import OptionError
from ._files import ModelLike
from ._session import Session

Models: TypeAlias = ModelLike | Mapping[str, ModelLike] | Sequence[_options.PathLike]
# By method: the file that describes its inputs.
Readers: TypeAlias = dict[str, bytes | None]


def as_given(value: Any) -> list[Any]:
    """Each of the models, or each method's data."""
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if _is_list_of_paths(value) else [value]


def _is_list_of_paths(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(map(_options.is_path, value))


def _split(pieces: Sequence[bytes | None]) -> tuple[bytes | None, _abi.Strings]:
    rest = (ctypes.c_char_p * len(pieces[1:]))(*pieces[1:])
    return pieces[0], _abi.Strings(rest, len(rest))


def _named(method: Any, path: bytes | None) -> bytes:
    if not (isinstance(method, str) and method.isascii() and method.isidentifier()):
        raise OptionError(f"a method's name has letters, digits and underscores, not {method!r}")
    return b"%s=%s" % (method.encode(), path or b"")


def model_files(session: Session, model: Any) -> tuple[bytes | None, _abi.Strings, Readers]:
    """The first model, the others, and the methods that are known without reading any."""
    if isinstance(model, Mapping) and model:
        readers = {
            name: _files.model_file(session, each, f"model_{index}.pt2")
            for index, (name, each) in enumerate(model.items())
        }
        return *_split([_named(*item) for item in readers.items()]), readers
    if _is_list_of_paths(model):
        paths = [_options.text("model", path) for path in model]
        stems = [os.path.splitext(os.path.basename(path))[0] for path in model]
        return *_split(paths), dict(zip(stems, paths, strict=True))
    return *_split([_files.model_file(session, model)]), {}


def methods_of(session: Session, reader: bytes | None) -> Readers:
    """Those of a program or an archive that has several."""
    described = _files.describe(session, reader)
    names = described.get("compiled_methods", described.get("methods", ()))
    families = [name.rpartition("_")[0] for name in names if name.rpartition("_")[2].isdigit()]
    return dict.fromkeys([*names, *families], reader) if len(names) > 1 else {}


def method_data(
    session: Session,
    keyword: str,
    data: Any,
    reader: bytes | None,
    readers: Readers | None = None,
    *,
    method: str | None = None,
    fixed_shapes: Sequence[str] = (),
    labelled: bool = False,
) -> tuple[bytes | None, _abi.Strings, Array | None]:
    """The first piece of data, the others, and any labels. A dict may be keyed by method."""
    known = readers or (methods_of(session, reader) if isinstance(data, Mapping) else {})
    if not (isinstance(data, Mapping) and data and data.keys() <= known.keys()):
        first = next(iter(readers.values())) if readers else reader
        path, labels = data_files(
            session,
            keyword,
            data,
            first,
            method=method,
            fixed_shapes=fixed_shapes,
            labelled=labelled,
        )
        return *_split([path]), labels
    pieces = []
    for name, own in data.items():
        shapes = [shape.removeprefix(f"{name}.") for shape in fixed_shapes]
        path, _ = data_files(
            session, f"{keyword}_{name}", own, known[name], method=name, fixed_shapes=shapes
        )
        pieces.append(_named(name, path))
    return *_split(pieces), None
