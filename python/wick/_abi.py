"""The headers in include/wick/, for ctypes. A test holds each struct, constant and signature
against the compiler's view of them."""

import ctypes
import enum
import functools
import itertools
from collections.abc import Iterator
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

import _wick_native

MAX_RANK = 8
MEMORY = "<memory>/"


class Status(enum.IntEnum):
    OK = 0
    BAD_OPTION = 1
    BAD_INPUT = 2
    UNSUPPORTED = 3
    NOT_MET = 4
    IO_ERROR = 5
    VELA_FAILED = 6
    NO_MEMORY = 7
    INTERNAL = 8
    CANCELLED = 9


class Severity(enum.IntEnum):
    DETAIL = 0
    PROGRESS = 1
    WARNING = 2


class Dtype(enum.IntEnum):
    U8 = 0
    I8 = 1
    I16 = 2
    I32 = 3
    I64 = 4
    F16 = 5
    F32 = 6
    F64 = 7
    BOOL = 11
    BF16 = 15


class Strings(Structure):
    _fields_ = [("items", POINTER(c_char_p)), ("count", c_size_t)]


class CompileSpec(Structure):
    _fields_ = [
        ("target", c_char_p),
        ("vela_config", c_char_p),
        ("system_config", c_char_p),
        ("memory_mode", c_char_p),
        ("vela_flags", Strings),
        ("keep_folder", c_char_p),
    ]


class ImageOptions(Structure):
    _fields_ = [("resize", c_char_p), ("mean", c_char_p), ("std", c_char_p)]


class CompileOptions(Structure):
    _fields_ = [
        ("spec", CompileSpec),
        ("calibration", c_char_p),
        ("images", ImageOptions),
        ("input_shapes", Strings),
        ("io", Strings),
        ("layout", Strings),
        ("input_mean", Strings),
        ("input_std", Strings),
        ("quant", c_char_p),
        ("quant_overrides", Strings),
        ("effort", c_char_p),
        ("min_sqnr", c_double),
        ("sram_budget", c_uint64),
        ("delegate_tosa", c_bool),
        ("no_fallback", c_bool),
        ("no_reinplace", c_bool),
        ("report_html", c_bool),
        ("layer_errors", c_bool),
        ("no_cache", c_bool),
        ("verify", c_bool),
        ("threads", c_int),
        ("vela", c_char_p),
        ("vela_timeout", c_double),
        ("io_scales", Strings),
        ("io_ties", Strings),
        ("io_in_scratch", c_bool),
        ("scratch_in_arena", c_bool),
        ("cpu", c_char_p),
        ("format", c_char_p),
        ("board", c_char_p),
        ("codegen", c_char_p),
        ("conservative", c_bool),
        ("sram_curve", c_bool),
        ("more_models", Strings),
        ("more_calibration", Strings),
    ]


class Compiled(Structure):
    _fields_ = [
        ("program", c_void_p),
        ("program_size", c_size_t),
        ("summary", c_char_p),
        ("report", c_char_p),
        ("report_html", c_char_p),
        ("timings", c_char_p),
        ("data", c_void_p),
        ("cycles", c_int64),
        ("npu_cycles", c_int64),
        ("cpu_cycles", c_int64),
        ("sram_bytes", c_int64),
        ("cpu_operators", c_size_t),
        ("sqnr", c_double),
    ]


class Array(Structure):
    _fields_ = [
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("data", c_void_p),
    ]


class NamedArray(Structure):
    _fields_ = [("name", c_char_p), ("array", Array)]


class Port(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("exported", Array),
        ("raw", Array),
        ("scale", c_double),
        ("zero_point", c_int32),
    ]


class ProgramInfo(Structure):
    _fields_ = [
        ("inputs", POINTER(Port)),
        ("outputs", POINTER(Port)),
        ("input_count", c_size_t),
        ("output_count", c_size_t),
        ("target", c_char_p),
        ("arena_size", c_size_t),
        ("scratch_size", c_size_t),
        ("fast_scratch_size", c_size_t),
        ("method", c_char_p),
        ("size_of", c_char_p),
        ("methods", Strings),
        ("state", POINTER(Port)),
        ("state_count", c_size_t),
        ("shared_state_size", c_size_t),
    ]


class LoadOptions(Structure):
    _fields_ = [("method", c_char_p), ("threads", c_int)]


class RunOptions(Structure):
    _fields_ = [
        ("input", c_char_p),
        ("output", c_char_p),
        ("images", ImageOptions),
        ("raw", c_bool),
        ("repeat", c_int),
        ("more_inputs", Strings),
    ]


class RunResult(Structure):
    _fields_ = [
        ("summary", c_char_p),
        ("best_seconds", c_double),
        ("outputs", POINTER(NamedArray)),
        ("output_count", c_size_t),
    ]


class InspectOptions(Structure):
    _fields_ = [("method", c_char_p), ("json", c_bool), ("commands", c_bool)]


class ProfileOptions(Structure):
    _fields_ = [
        ("method", c_char_p),
        ("json", c_bool),
        ("io_in_scratch", c_bool),
        ("measured", c_char_p),
        ("vela_config", c_char_p),
        ("system_config", c_char_p),
        ("memory_mode", c_char_p),
    ]


class BundleOptions(Structure):
    _fields_ = [
        ("folder", c_char_p),
        ("name", c_char_p),
        ("method", c_char_p),
        ("io_in_scratch", c_bool),
        ("qemu", c_bool),
        ("self_test", c_bool),
        ("input", c_char_p),
        ("images", ImageOptions),
        ("calls", c_int),
        ("expect_from", c_char_p),
        ("scratch_in_arena", c_bool),
        ("cmsis_pack", c_bool),
        ("prechecked", c_bool),
    ]


class CompareOptions(Structure):
    _fields_ = [
        ("input", c_char_p),
        ("labels", c_char_p),
        ("images", ImageOptions),
        ("min_sqnr", c_double),
        ("all_layers", c_bool),
        ("threads", c_int),
        ("method", c_char_p),
        ("more_models", Strings),
        ("more_inputs", Strings),
    ]


class Compared(Structure):
    _fields_ = [
        ("summary", c_char_p),
        ("report", c_char_p),
        ("sqnr", c_double),
        ("shortfall", c_char_p),
        ("data", c_void_p),
    ]


Listener = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)

# The result, then the parameters. Sessions, programs and reports are opaque; a status is an int.
SIGNATURES: dict[str, list[Any]] = {
    "wick_version": [c_char_p],
    "wick_open": [c_void_p, Listener, c_void_p],
    "wick_close": [None, c_void_p],
    "wick_cancel": [None, c_void_p],
    "wick_error": [c_char_p, c_void_p],
    "wick_add_file": [c_int, c_void_p, c_char_p, c_void_p, c_size_t],
    "wick_info": [POINTER(ProgramInfo), c_void_p],
    "wick_forward": [c_int, c_void_p, POINTER(Array), c_size_t, POINTER(POINTER(Array))],
    "wick_forward_raw": [c_int, c_void_p, POINTER(Array), c_size_t, POINTER(POINTER(Array))],
    "wick_reset": [c_int, c_void_p],
    "wick_select_method": [c_int, c_void_p, c_char_p],
    "wick_get_state": [c_int, c_void_p, c_char_p, POINTER(Array)],
    "wick_set_state": [c_int, c_void_p, c_char_p, POINTER(Array)],
}
# These are NAME_sized in the library, where each struct is a pointer and then its size.
SIZED: dict[str, list[Any]] = {
    "wick_compile": [c_void_p, c_char_p, CompileOptions, Compiled],
    "wick_load": [c_void_p, c_char_p, LoadOptions, POINTER(c_void_p)],
    "wick_load_bytes": [c_void_p, c_void_p, c_size_t, LoadOptions, POINTER(c_void_p)],
    "wick_run": [c_void_p, RunOptions, RunResult],
    "wick_inspect": [c_void_p, c_char_p, InspectOptions, POINTER(c_char_p), POINTER(c_void_p)],
    "wick_profile": [c_void_p, c_char_p, ProfileOptions, POINTER(c_char_p), POINTER(c_void_p)],
    "wick_bundle": [c_void_p, c_char_p, BundleOptions, POINTER(c_char_p)],
    "wick_compare": [c_void_p, c_char_p, c_char_p, CompareOptions, Compared],
}
for _name, _kinds in SIZED.items():
    _parts = ([POINTER(k), c_size_t] if issubclass(k, Structure) else [k] for k in _kinds)
    SIGNATURES[_name + "_sized"] = [c_int, *itertools.chain(*_parts)]

_library = ctypes.CDLL(_wick_native.find(_wick_native.LIBRARY))


def _with_sizes(arguments: tuple[Any, ...]) -> Iterator[Any]:
    for argument in arguments:
        yield argument
        if isinstance(argument, Structure):
            yield ctypes.sizeof(argument)


@functools.cache
def function(name: str) -> Any:
    if name in SIZED:
        return lambda *arguments: function(name + "_sized")(*_with_sizes(arguments))
    result, *parameters = SIGNATURES[name]
    return ctypes.CFUNCTYPE(result, *parameters)((name, _library))
