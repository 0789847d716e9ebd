"""wick.load() and wick.inspect()"""

import ctypes
import dataclasses
import math
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy

from . import _abi, _files, _options
from ._data import Array, Data, as_array, by_name, by_position, leaf_count
from ._errors import Error, InputError, UnsupportedError
from ._files import ModelLike, ProgramLike
from ._methods import method_data
from ._options import Numbers, Resize
from ._session import Session, decode

DTYPES: dict[int, numpy.dtype[Any]] = {
    _abi.Dtype.U8: numpy.dtype("uint8"),
    _abi.Dtype.I8: numpy.dtype("int8"),
    _abi.Dtype.I16: numpy.dtype("int16"),
    _abi.Dtype.I32: numpy.dtype("int32"),
    _abi.Dtype.I64: numpy.dtype("int64"),
    _abi.Dtype.F16: numpy.dtype("float16"),
    _abi.Dtype.F32: numpy.dtype("float32"),
    _abi.Dtype.F64: numpy.dtype("float64"),
    _abi.Dtype.BOOL: numpy.dtype("bool"),
}
CODES = {dtype: code for code, dtype in DTYPES.items()}


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output: as the PyTorch model has it, and raw, as the program holds it."""

    name: str
    dtype: numpy.dtype[Any]
    shape: tuple[int, ...]
    raw_dtype: numpy.dtype[Any]
    raw_shape: tuple[int, ...]
    scale: float | None
    """A raw q stands for scale * (q - zero_point). None if the port is not quantized."""
    zero_point: int


def _type_of(array: _abi.Array) -> tuple[numpy.dtype[Any], tuple[int, ...]]:
    if array.dtype not in DTYPES:
        raise UnsupportedError("NumPy lacks the type of an input or output; export it as float32")
    return DTYPES[array.dtype], tuple(array.shape[: array.rank])


def _port(port: _abi.Port) -> Port:
    exported, raw = _type_of(port.exported), _type_of(port.raw)
    return Port(decode(port.name), *exported, *raw, port.scale or None, port.zero_point)


def _copy(array: _abi.Array) -> Array:
    dtype, shape = _type_of(array)
    result = numpy.empty(shape, dtype)
    ctypes.memmove(result.ctypes.data, array.data, math.prod(shape) * dtype.itemsize)
    return result


def _for_library(array: Array) -> _abi.Array:
    return _abi.Array(CODES[array.dtype], array.ndim, array.shape, array.ctypes.data)


def _conform(value: Any, port: Port, raw: bool, any_size: bool = False) -> Array:
    """Makes the changes that lose no meaning, by the rules for data in a file."""
    array = as_array(value)
    if any_size:  # the library picks the size
        shape = (1,) * (len(port.shape) - array.ndim) + array.shape
        port = dataclasses.replace(port, shape=shape, raw_shape=shape)
    forms = [(port.dtype, port.shape), (port.raw_dtype, port.raw_shape)][raw:]
    for dtype, shape in forms:
        same_kind = (array.dtype.kind == "f") == (dtype.kind == "f")
        other_zero = port.scale and array.itemsize == 1 and array.dtype != dtype  # int8 for uint8
        if same_kind and not other_zero and shape in (array.shape, (1, *array.shape)):
            converted = numpy.asarray(array, dtype, order="C")
            if dtype.kind != "f" and not numpy.array_equal(converted, array):
                raise InputError(
                    f"input '{port.name}' has values that do not fit its type, {dtype}"
                )
            return converted.reshape(shape)
    wanted = " or ".join(f"{dtype} of shape {shape}" for dtype, shape in dict.fromkeys(forms))
    is_stack = any(
        array.shape[1:] in (shape, shape[1:]) and array.size > math.prod(shape)
        for _, shape in forms
    )
    raise InputError(
        f"input '{port.name}' is {array.dtype} of shape {array.shape}; give {wanted}"
        + (", or use run() for several calls" if is_stack else "")
    )


class State(Mapping[str, Array]):
    """A program's buffers by name. Reading gives a copy, as the model has it; assign to write."""

    def __init__(self, program: "Program", ports: tuple[Port, ...]) -> None:
        self._program, self._ports = program, {port.name: port for port in ports}

    def __getitem__(self, name: str) -> Array:
        value = _abi.Array()
        with self._program._exclusive():
            self._program._call("wick_get_state", self._ports[name].name.encode(), value)
            return _copy(value)

    def __setitem__(self, name: str, value: Any) -> None:
        array = _conform(value, self._ports[name], raw=False)
        with self._program._exclusive():
            self._program._call("wick_set_state", name.encode(), _for_library(array))

    def __iter__(self) -> Iterator[str]:
        return iter(self._ports)

    def __len__(self) -> int:
        return len(self._ports)


class Program:
    """A loaded program, with its state. `wick.load()` makes one."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    target: str | None
    """None unless Wick compiled it."""
    arena_size: int
    scratch_size: int
    fast_scratch_size: int
    methods: tuple[str, ...]
    """All that the program has. The fields above are of the one that `forward` calls."""

    def __init__(
        self, program: ProgramLike, *, method: str | None = None, threads: int | None = None
    ) -> None:
        self._session, self._handle, self._lock = Session(), ctypes.c_void_p(), threading.Lock()
        self._method = method
        self._options = _abi.LoadOptions(
            _options.text("method", method), _options.count("threads", threads)
        )
        source: tuple[Any, ...]
        if isinstance(program, str | os.PathLike):
            name, source = "wick_load", (_options.text("program", program),)
        else:
            self._bytes = _files.program_bytes(program)
            name, source = "wick_load_bytes", (self._bytes, len(self._bytes))
        self._session.call(name, self._session.handle, *source, self._options, self._handle)
        if isinstance(program, str | os.PathLike):
            self._bytes = Path(program).read_bytes()
        self._describe()

    def _describe(self) -> None:
        info = _abi.function("wick_info")(self._handle).contents
        self._selected: bytes = info.size_of or info.method
        self._has_sizes = bool(info.size_of) and self._method != decode(info.method)
        self._state = tuple(map(_port, info.state[: info.state_count]))
        self.methods = tuple(_options.words(info.methods))
        self.inputs = tuple(map(_port, info.inputs[: info.input_count]))
        self.outputs = tuple(map(_port, info.outputs[: info.output_count]))
        self.target = decode(info.target) or None
        self.arena_size, self.scratch_size = info.arena_size, info.scratch_size
        self.fast_scratch_size = info.fast_scratch_size

    @property
    def state(self) -> State:
        """The model's buffers, which all its methods share."""
        return State(self, self._state)

    def method(self, name: str) -> "Program":
        """The same program, with the same state, whose `forward` is that method."""
        other = Program.__new__(Program)
        other.__dict__.update(self.__dict__, _method=name)
        with self._exclusive():
            self._call("wick_select_method", _options.text("method", name))
            other._describe()
        return other

    def forward(self, /, *inputs: Any, **named: Any) -> Any:
        """One call, with state carried from the one before.

        Takes arrays or tensors as the PyTorch module does, by position or name. Returns a NumPy
        array, or a tuple of them if there are several outputs. An input may also be in its raw
        form, and then the outputs are raw.
        """
        return self._forward(inputs, named, raw=False)

    __call__ = forward

    def forward_raw(self, /, *inputs: Any, **named: Any) -> Any:
        """The same, with every input and output raw: the very bytes that a board would see."""
        return self._forward(inputs, named, raw=True)

    def reset(self) -> None:
        """Gives the state its initial values."""
        with self._exclusive():
            self._call("wick_reset")

    def run(
        self,
        input: Data | None = None,
        *,
        raw: bool = False,
        image_resize: Resize | None = None,
        image_mean: Numbers | None = None,
        image_std: Numbers | None = None,
    ) -> Any:
        """Many calls, on data in any form that calibration takes, with the outputs stacked.

        It starts from the initial state, and leaves the state of `forward` alone. For data by
        method, it returns the outputs by method.
        """
        images = _options.images(image_resize, image_mean, image_std)
        session = Session()
        path, handle = _files.program_file(session, self._bytes), ctypes.c_void_p()
        data, more, _ = method_data(session, "input", input, path, method=self._method)
        options, result = (
            _abi.RunOptions(data, None, images, raw, more_inputs=more),
            _abi.RunResult(),
        )
        load_options = _abi.LoadOptions(
            _options.text("method", self._method), self._options.threads
        )
        session.call("wick_load", session.handle, path, load_options, handle)
        session.call("wick_run", handle, options, result)
        by_method: dict[str, list[Array]] = {}
        for output in result.outputs[: result.output_count]:
            method = decode(output.name).partition(".")[0] if more.count else ""
            by_method.setdefault(method, []).append(_copy(output.array))
        if not more.count:
            return _unwrapped(by_method.get("", []))
        return {name: _unwrapped(arrays) for name, arrays in by_method.items()}

    def __bytes__(self) -> bytes:
        return self._bytes

    def __reduce__(self) -> str:
        raise TypeError("a Program and its state cannot be copied; load bytes(program) instead")

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port.dtype}{list(port.shape)}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<wick.Program ({inputs}) -> ({outputs})>"

    def _exclusive(self) -> threading.Lock:
        if os.getpid() != self._session.process:
            raise Error("the program was loaded before this process forked; load it again here")
        return self._lock

    def _call(self, function: str, *arguments: Any) -> None:
        self._session.check(_abi.function(function)(self._handle, *arguments))

    def _bind(self, positional: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        names = [port.name for port in self.inputs]
        if (given := leaf_count((positional, named))) != len(names):
            raise InputError(
                f"the program takes ({', '.join(names)}), but was given {given} arrays"
            )
        values = by_position(positional, names)
        return values + by_name(named, names[len(values) :])

    def _forward(self, positional: tuple[Any, ...], named: dict[str, Any], raw: bool) -> Any:
        values = zip(self._bind(positional, named), self.inputs, strict=True)
        arrays = [_conform(value, port, raw, self._has_sizes) for value, port in values]
        inputs = (_abi.Array * len(arrays))(*map(_for_library, arrays))
        outputs = ctypes.POINTER(_abi.Array)()
        with self._exclusive():
            self._call("wick_select_method", self._selected)
            self._call("wick_forward_raw" if raw else "wick_forward", inputs, len(arrays), outputs)
            return _unwrapped([_copy(array) for array in outputs[: len(self.outputs)]])


def _unwrapped(outputs: list[Array]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def load(program: ProgramLike, *, method: str | None = None, threads: int | None = None) -> Program:
    """Loads and checks a program, to run it on this PC.

    Args:
        program: The result of `compile`, or the path or bytes of a .pte file.
        method: For a program that has several. Default: "forward", or else its first.
        threads: Default: one for each processor.
    """
    return Program(program, method=method, threads=threads)


def inspect(
    file: ModelLike | ProgramLike, *, method: str | None = None, commands: bool = False
) -> dict[str, Any]:
    """Describes a model, a program or a TOSA graph, as `wick inspect --json` does."""
    session = Session()
    if _files.holds_bytes(file):
        path = _files.program_file(session, file, "the buffer")
    else:
        path = _files.model_file(session, file)
    return _files.describe(session, path, method, commands)
