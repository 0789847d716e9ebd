"""Gives the library arrays, tensors and data loaders, as .npz files in memory.

This only matches arrays to inputs and groups them into sequences of calls. The library checks their
shapes, types and values, as it does for any file.
"""

import dataclasses
import io
import itertools
import numbers
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy
from numpy.typing import ArrayLike, NDArray

from . import _files, _options
from ._errors import InputError, warn
from ._options import PathLike
from ._session import Session, memory_path


class Indexable(Protocol):
    """Such as a PyTorch Dataset."""

    def __getitem__(self, index: int, /) -> Any: ...


Array: TypeAlias = NDArray[Any]
Data: TypeAlias = PathLike | ArrayLike | Mapping[str, Any] | Iterable[Any] | Indexable
Shape: TypeAlias = tuple[int, ...]


@dataclasses.dataclass
class Input:
    name: str
    shapes: list[Shape]  # as exported, then in the program's own layout; none if it is dynamic


@dataclasses.dataclass
class Item:
    arrays: list[Array]  # one for each input
    labels: Array | None = None


def as_array(value: Any) -> Array:
    if hasattr(value, "detach"):  # a PyTorch tensor
        value = value.detach().cpu()
        value = (value.float() if "bfloat16" in str(value.dtype) else value).numpy(force=True)
    elif isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        value = [as_array(part) for part in value]
    try:
        array = numpy.asarray(value)
    except ValueError as error:
        raise InputError("the arrays in a list differ in shape; give each the same") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"data of type {type(value).__name__} is not an array of real numbers")
    return array


def _is_array(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
        if not isinstance(value, list | numbers.Number):
            return False
    return isinstance(value, numbers.Number) or any(
        hasattr(value, method) for method in ("__array__", "__array_interface__")
    )


def _named_leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """The arrays in nested arguments. Exporting names one by its keys, in lower case."""
    if isinstance(value, Mapping):
        parts: Iterable[tuple[Any, Any]] = value.items()
    elif isinstance(value, list | tuple) and not _is_array(value):
        parts = enumerate(value)
    else:
        parts = ()
        if value is not None:
            yield name, value
    for key, part in parts:
        yield from _named_leaves(part, f"{name}_{_as_name(key)}")


def _as_name(key: Any) -> str:
    return re.sub(r"[^a-z0-9]", "_", str(key).lower())


def leaf_count(value: Any) -> int:
    return sum(1 for _ in _named_leaves(value))


def by_position(value: Any, names: Sequence[str]) -> list[Any]:
    """All the arrays in `value`. Those of a dict are put in the order of the inputs' names."""
    if isinstance(value, list | tuple) and not _is_array(value):
        parts: list[Any] = []
        for part in value:
            parts += by_position(part, names[len(parts) :])
        return parts
    unused = dict(_named_leaves(value))
    parts = []
    for name in names[: len(unused)]:
        keys = [key for key in unused if f"_{_as_name(name)}".endswith(key)]
        if not keys:
            raise _missing(name, value)
        parts.append(unused.pop(max(keys, key=len)))
    return [*parts, *unused.values()]


def by_name(value: Mapping[Any, Any], names: Sequence[str]) -> list[Any]:
    """One array for each name. A list under an input's own name is that input's samples."""
    found = {f"_{_as_name(key)}": value[key] for key in value}
    for key, part in list(found.items()):
        if isinstance(part, Mapping | list | tuple):
            found = dict(_named_leaves(part, key)) | found
    for name in names:
        if f"_{_as_name(name)}" not in found:
            raise _missing(name, value)
    return [found[f"_{_as_name(name)}"] for name in names]


def _missing(name: str, value: Mapping[Any, Any]) -> InputError:
    keys = ", ".join(map(repr, value)) or "nothing"
    return InputError(f"the data has no '{name}' for the input of that name, but has {keys}")


def _read_item(value: Any, inputs: list[Input], labelled: bool) -> Item:
    """What follows the inputs, as a loader's labels do, is left out unless it is asked for."""
    names = [port.name for port in inputs]
    if isinstance(value, Mapping):
        parts = by_name(value, names)
        rest = [value[key] for key in ("labels", "label") if key in value]
    else:
        parts = by_position(value, names)
        parts, rest = parts[: len(names)], parts[len(names) :]
        shapes = {getattr(part, "shape", None) for part in parts + rest}
        if len(parts) < len(names) or (len(rest) > 1 and len(shapes) == 1):
            raise InputError(
                f"a sample has {len(parts) + len(rest)} arrays, but the model takes "
                f"({', '.join(names)}); give a tuple or a dict with one array for each input, "
                "and stack consecutive calls on a leading axis"
            )
    if labelled and not rest:
        raise InputError("labels=True needs samples of the form (input, label), or a key 'label'")
    return Item(list(map(as_array, parts)), as_array(rest[0]) if labelled else None)


def _is_labelled_batch(data: Any, input_count: int) -> bool:
    """As in (images, labels), which must not pass for two samples."""
    if not isinstance(data, list | tuple) or len(data) != input_count + 1:
        return False
    if not all(map(_is_array, data)):
        return False
    first, last = as_array(data[0]), as_array(data[-1])
    return last.dtype.kind in "iu" and first.ndim > 1 and last.shape == first.shape[:1]


def _is_one_item(data: Any, input_count: int) -> bool:
    if isinstance(data, tuple) and leaf_count(data) == input_count:
        return True
    return isinstance(data, Mapping) or _is_array(data) or _is_labelled_batch(data, input_count)


def _iterate(data: Any) -> Iterator[Any]:
    if isinstance(data, Iterable):
        return iter(data)
    if hasattr(data, "__getitem__") and hasattr(data, "__len__"):
        return (data[index] for index in range(len(data)))
    raise TypeError(
        f"the data is of type {type(data).__name__}; give a path, an array, a dict of arrays, "
        "a list of samples or a DataLoader"
    )


def _map(combine: Callable[[Any], Array], items: list[Item]) -> Item:
    """Combines the items' arrays for each input, and their labels."""
    arrays = [combine(column) for column in zip(*(item.arrays for item in items), strict=True)]
    labelled = items[0].labels is not None
    return Item(arrays, combine([item.labels for item in items]) if labelled else None)


def _rebatch(items: Iterator[Item], size: int) -> Iterator[Item]:
    """Cuts a loader's batches to the size that the model was exported with."""
    rows: list[Item] = []
    for item in items:
        for index, arrays in enumerate(zip(*item.arrays, strict=True)):
            rows.append(Item(list(arrays), None if item.labels is None else item.labels[index]))
            if len(rows) == size:
                yield _map(numpy.stack, rows)
                rows = []
    if rows:
        warn(f"the last {len(rows)} samples do not fill a batch of {size}, and are left out")


def _model_batch(first: Item, inputs: list[Input]) -> int:
    """The model's batch size, if the item differs from its inputs in that alone. Otherwise 0."""
    sizes = {
        shape[0] if shape and array.ndim and array.shape[1:] == shape[1:] else 0
        for array, port in zip(first.arrays, inputs, strict=True)
        for shape in port.shapes[:1]
    }
    return sizes.pop() if len(sizes) == 1 else 0


def _is_one_call(item: Item, inputs: list[Input]) -> bool:
    return all(
        not port.shapes or array.shape in port.shapes or (1, *array.shape) in port.shapes
        for array, port in zip(item.arrays, inputs, strict=True)
    )


def _sequences(items: Iterator[Item], inputs: list[Input]) -> Iterator[Item]:
    """Single calls that follow one another are one sequence. A stack of calls is one by itself."""
    calls: list[Item] = []

    def form(item: Item) -> list[Any]:
        return [(array.shape, array.dtype.kind == "f") for array in item.arrays]

    for item in items:
        is_call = _is_one_call(item, inputs)
        if calls and not (is_call and form(item) == form(calls[0])):
            yield _map(numpy.stack, calls)
            calls = []
        if is_call:
            calls.append(item)
        else:
            yield item
    if calls:
        yield _map(numpy.stack, calls)


def _read_sequences(data: Any, inputs: list[Input], labelled: bool) -> Iterator[Item]:
    if _is_one_item(data, len(inputs)):
        yield _read_item(data, inputs, labelled)
        return
    # A generator may fill the same buffer again, while earlier samples wait to be joined.
    items: Iterator[Item] = (
        _map(lambda parts: parts[0].copy(), [_read_item(value, inputs, labelled)])
        for value in _iterate(data)
    )
    is_batched = getattr(data, "batch_sampler", None) is not None
    if is_batched and (first := next(items, None)):
        items = itertools.chain([first], items)
        if (size := _model_batch(first, inputs)) > 1:
            items = _rebatch(items, size)
    yield from _sequences(items, inputs)


def npz_bytes(arrays: Iterable[Array], names: Iterable[str]) -> bytes:
    """numpy.savez() would refuse an input called `file`."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for array, name in zip(arrays, names, strict=True):
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                numpy.save(member, array)
    return file.getvalue()


def _inputs_of(description: dict[str, Any], fixed_shapes: Iterable[str]) -> list[Input]:
    fixed: dict[str, list[Any]] = {}
    for setting in fixed_shapes:
        name, _, sizes = setting.rpartition("=")
        fixed[name.lower()] = [None] if "/" in sizes else list(map(int, re.findall(r"\d+", sizes)))
    inputs = []
    for port in description.get("inputs", ()):
        shape = fixed.get(port["name"].lower(), fixed.get("", port["shape"]))
        shape = [None] if description.get("size_of") else shape
        order = port.get("order", range(len(shape)))
        forms = (
            []
            if None in shape
            else [tuple(shape[order.index(axis)] for axis in range(len(shape))), tuple(shape)]
        )
        inputs.append(Input(port["name"], forms))
    return inputs


def data_files(
    session: Session,
    keyword: str,
    data: Data | None,
    reader: bytes | None,
    *,
    method: str | None = None,
    fixed_shapes: Iterable[str] = (),
    labelled: bool = False,
) -> tuple[bytes | None, Array | None]:
    """The path of `data` for the model or program at `reader`, and its labels if `labelled`."""
    if data is None or isinstance(data, str | os.PathLike):
        return _options.text(keyword, data), None
    inputs = _inputs_of(_files.describe(session, reader, method), fixed_shapes)
    if not inputs:
        raise InputError(f"the model has no inputs; leave out {keyword}")
    labels: list[Array] = []

    def files() -> Iterator[bytes]:
        for item in _read_sequences(data, inputs, labelled):
            if item.labels is not None:
                labels.append(item.labels.ravel())
            yield npz_bytes(item.arrays, [port.name for port in inputs])

    rest = files()
    first = list(itertools.islice(rest, 2))
    if not first:
        raise InputError(f"{keyword} has no samples; if it is a generator, it may be used up")
    if len(first) == 1:
        path = session.add_file(f"{keyword}.npz", first[0])
    else:
        path = memory_path(keyword)
        for index, file in enumerate(itertools.chain(first, rest)):
            session.add_file(f"{keyword}/{index:08}.npz", file)
    return path, numpy.concatenate(labels) if labels else None
