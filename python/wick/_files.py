"""Gives the library models and programs in memory, and puts results on disk."""

import ctypes
import io
import json
import os
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, SupportsBytes, TypeAlias

from . import _abi, _options
from ._errors import FileError, OptionError
from ._options import PathLike
from ._session import Session, decode


class ExportedProgram(Protocol):
    """What torch.export.export() returns."""

    @property
    def graph_signature(self) -> Any: ...


class OnnxModel(Protocol):
    """What onnx.load() returns."""

    def SerializeToString(self) -> bytes: ...


Bytes: TypeAlias = bytes | bytearray | memoryview
ModelLike: TypeAlias = ExportedProgram | OnnxModel | PathLike | Bytes
ProgramLike: TypeAlias = PathLike | Bytes | SupportsBytes


def holds_bytes(value: object) -> bool:
    return isinstance(value, bytes | bytearray | memoryview | SupportsBytes)


def model_file(session: Session, model: Any, name: str = "model.pt2") -> bytes | None:
    if _options.is_path(model):
        return _options.text("model", model)
    torch, onnx = sys.modules.get("torch"), sys.modules.get("onnx")
    if holds_bytes(model):
        return session.add_file(name, bytes(model))
    if torch and isinstance(model, torch.export.ExportedProgram):
        torch.export.save(model, file := io.BytesIO())
        return session.add_file(name, file.getvalue())
    if onnx and isinstance(model, onnx.ModelProto):
        return session.add_file(name, model.SerializeToString())
    raise TypeError(
        f"the model is of type {type(model).__name__}; give the path of a .pt2, .tflite or "
        ".onnx file, or the result of torch.export.export(model.eval(), (example_input,))"
    )


def program_bytes(program: Any) -> bytes:
    if not holds_bytes(program):
        raise TypeError(
            f"the program is of type {type(program).__name__}; give the result of wick.compile(), "
            "or the path or bytes of a .pte file"
        )
    return bytes(program)


def program_file(session: Session, program: Any, name: str = "model.pte") -> bytes | None:
    if _options.is_path(program):
        return _options.text("program", program)
    return session.add_file(name, program_bytes(program))


def describe(
    session: Session, path: bytes | None, method: str | None = None, commands: bool = False
) -> dict[str, Any]:
    options = _abi.InspectOptions(_options.text("method", method), json=True, commands=commands)
    description = ctypes.c_char_p()
    session.call("wick_inspect", session.handle, path, options, description, None)
    described: dict[str, Any] = json.loads(decode(description.value))
    return described


def _is_data_within(file: Path, folders: set[str]) -> bool:
    """An earlier program or report may lie beside the data, and be replaced."""
    is_result = file.suffix.lower() in (".pte", ".tflite", ".json", ".html", ".htm")
    return file.is_file() and not is_result and any(map(file.is_relative_to, folders))


def check_destinations(paths: Iterable[PathLike], inputs: Iterable[Any]) -> None:
    """Fails before the work for what would fail after it."""
    taken = {os.path.realpath(path) for path in inputs if _options.is_path(path)}
    for path in paths:
        resolved = os.path.realpath(path)
        if resolved in taken:
            raise OptionError(f"'{path}' is an input or another output; write to another file")
        if _is_data_within(Path(resolved), taken):
            raise OptionError(f"'{path}' is in a folder of inputs; write to another file")
        if os.path.isdir(resolved):
            raise FileError(f"cannot write '{path}': it is a folder; name a file inside it")
        if not os.path.isdir(os.path.dirname(resolved)):
            raise FileError(f"cannot write '{path}': its folder does not exist; create it first")
        taken.add(resolved)


def write(path: PathLike, data: bytes) -> None:
    """All or nothing, as on the command line. A device or a pipe is written directly."""
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".wick-{uuid.uuid4().hex}")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)
            return
        draft.write_bytes(data)
        draft.replace(final)
    except OSError as error:
        raise FileError(f"cannot write '{path}': {error.strerror}") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
