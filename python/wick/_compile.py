"""wick.compile()"""

import ctypes
import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import _wick_native

from . import _abi, _files, _options
from ._data import Data
from ._errors import OptionError
from ._methods import Models, as_given, method_data, model_files
from ._options import Numbers, PathLike, Resize, choice, settings, text
from ._session import Session, decode

IoType: TypeAlias = Literal["float", "int8", "uint8", "int16"]
Layout: TypeAlias = Literal["nchw", "nhwc"]
Shapes: TypeAlias = Sequence[int] | Sequence[Sequence[int]]


@dataclasses.dataclass(frozen=True, repr=False)
class Compiled:
    """A compiled model. `load`, `compare`, `bundle` and `inspect` take it as it is."""

    program: bytes
    """The .pte or .tflite file."""
    summary: str
    """What `wick compile` prints."""
    report: dict[str, Any]
    """The JSON report, as in `report["npu"]["cycles"]`."""
    html: str | None
    """The HTML report, if it was asked for."""
    timings: str = dataclasses.field(compare=False)
    """How long each stage took."""

    def save(self, path: PathLike) -> None:
        """Writes the file, whole or not at all."""
        _format_for(path, "tflite" if "tflite_micro" in self.report else "pte")
        _files.write(path, self.program)

    def __bytes__(self) -> bytes:
        return self.program

    def __repr__(self) -> str:
        return self.summary.rstrip()


def _format_for(output: PathLike | None, given: str | None) -> str | None:
    extension = os.path.splitext(output or "")[1].lower()[1:]
    if extension not in ("pte", "tflite"):
        return given
    if given not in (None, extension):
        raise OptionError(f"the format is {given}, but '{output}' is named as a .{extension}")
    return extension


def _is_page(report: PathLike) -> bool:
    extension = os.path.splitext(report)[1].lower()
    if extension not in (".json", ".html", ".htm"):
        raise OptionError(f"report takes a .json or .html file, not '{report}'")
    return extension != ".json"


def compile(
    model: Models,
    target: str | None = None,
    calibration: Data | None = None,
    *,
    board: str | None = None,
    output: PathLike | None = None,
    format: Literal["pte", "tflite"] | None = None,
    cpu: str | None = None,
    quant: Literal["a8w8", "a16w8", "a8w4", "a16w4"] | None = None,
    quant_override: Mapping[Any, str] | Sequence[str] | None = None,
    min_sqnr: float | None = None,
    effort: Literal["fast", "normal", "high"] | None = None,
    io: IoType | Mapping[str, IoType] | Sequence[str] | None = None,
    io_scale: Numbers | Mapping[str, Numbers] | Sequence[str] | None = None,
    io_tie: str | Mapping[str, str] | Sequence[str] | None = None,
    layout: Layout | Mapping[str, Layout] | Sequence[str] | None = None,
    input_mean: Numbers | Mapping[str, Numbers] | None = None,
    input_std: Numbers | Mapping[str, Numbers] | None = None,
    input_shape: Shapes | Mapping[str, Shapes] | Sequence[str] | None = None,
    image_resize: Resize | None = None,
    image_mean: Numbers | None = None,
    image_std: Numbers | None = None,
    sram_budget: int | str | None = None,
    io_in_scratch: bool = False,
    scratch_in_arena: bool = False,
    no_fallback: bool = False,
    no_reinplace: bool = False,
    delegate: Literal["ethos-u", "tosa"] | None = None,
    codegen: Literal["vela", "wick"] | None = None,
    conservative: bool = False,
    sram_curve: bool = False,
    vela_config: PathLike | None = None,
    system_config: str | None = None,
    memory_mode: str | None = None,
    vela_flag: str | Sequence[str] | None = None,
    vela: PathLike | None = None,
    vela_timeout: float | None = None,
    no_cache: bool = False,
    report: PathLike | Sequence[PathLike] = (),
    html: bool = False,
    layer_errors: bool = False,
    keep: PathLike | None = None,
    verify: bool = False,
    threads: int | None = None,
    verbose: bool = False,
) -> Compiled:
    """Compiles a PyTorch, TFLite or ONNX model to an ExecuTorch program, or for TFLite Micro.

    Args:
        model: The result of `torch.export.export()` or `onnx.load()`, or the path or bytes of a
            model file. For several methods, a dict of those by name, or a list of paths.
        target: An NPU such as "ethos-u55-128", or "cortex-m4", "tosa-int", "tosa-fp" or "cpu".
        calibration: Typical inputs: a path, an array or tensor with the samples on its first axis,
            a dict or tuple with one of those for each input, a list of samples, or a DataLoader.
            For several methods, a dict of those by method, in the order of their calls.
        board: In place of `target`, a board such as "alif-e7-hp".
        output: Where to write the .pte or .tflite file, if anywhere.
        format: Which of the two to make. Default: by the name of `output`, or "pte".
        io_scale: The scale of integer ports, or a pair of scale and zero point, by name or for all.
        io_tie: For each output that is fed back, the input that is to share its scale.
        report: Where to write .json and .html reports, if anywhere.
        html: Make the HTML report even if `report` names no file for it.
        layer_errors: Add each layer's error to the report, as `report` and `html` do.

    `wick compile --help` explains the other keywords. Where it has NAME=VALUE, give a dict.
    """
    reports = [report] if isinstance(report, str | os.PathLike) else list(report or ())
    pages = list(map(_is_page, reports))
    destinations = reports if output is None else [*reports, output]
    _files.check_destinations(
        destinations, inputs=[*as_given(model), *as_given(calibration), vela_config]
    )
    options = _abi.CompileOptions(
        spec=_abi.CompileSpec(
            target=text("target", target),
            vela_config=text("vela_config", vela_config),
            system_config=text("system_config", system_config),
            memory_mode=text("memory_mode", memory_mode),
            vela_flags=_options.strings("vela_flag", vela_flag),
            keep_folder=text("keep", keep),
        ),
        images=_options.images(image_resize, image_mean, image_std),
        input_shapes=_options.shapes("input_shape", input_shape),
        io=settings("io", io),
        io_scales=settings("io_scale", io_scale),
        io_ties=settings("io_tie", io_tie),
        layout=settings("layout", layout),
        input_mean=settings("input_mean", input_mean),
        input_std=settings("input_std", input_std),
        quant=choice("quant", quant, "a8w8", "a16w8", "a8w4", "a16w4"),
        quant_overrides=settings("quant_override", quant_override),
        effort=choice("effort", effort, "fast", "normal", "high"),
        min_sqnr=_options.number("min_sqnr", min_sqnr),
        sram_budget=_options.size("sram_budget", sram_budget),
        delegate_tosa=choice("delegate", delegate, "ethos-u", "tosa") == b"tosa",
        io_in_scratch=io_in_scratch,
        scratch_in_arena=scratch_in_arena,
        format=text("format", _format_for(output, format)),
        board=text("board", board),
        cpu=text("cpu", cpu),
        codegen=choice("codegen", codegen, "vela", "wick"),
        conservative=conservative,
        sram_curve=sram_curve,
        no_fallback=no_fallback,
        no_reinplace=no_reinplace,
        report_html=html or any(pages),
        layer_errors=layer_errors or bool(reports),
        no_cache=no_cache,
        verify=verify,
        threads=_options.count("threads", threads),
        vela=text("vela", vela or _wick_native.own_vela()),
        vela_timeout=_options.number("vela_timeout", vela_timeout),
    )

    result = _abi.Compiled()
    session = Session(verbose)
    path, options.more_models, readers = model_files(session, model)
    shapes = _options.words(options.input_shapes)
    options.calibration, options.more_calibration, _ = method_data(
        session, "calibration", calibration, path, readers, fixed_shapes=shapes
    )
    session.call("wick_compile", session.handle, path, options, result)
    compiled = Compiled(
        program=ctypes.string_at(result.program, result.program_size),
        summary=session.text(result.summary),
        report=json.loads(decode(result.report)),
        html=decode(result.report_html) or None,
        timings=decode(result.timings),
    )
    # The program comes last, so that no failure leaves an earlier one replaced.
    for destination, is_page in zip(reports, pages, strict=True):
        _files.write(destination, result.report_html if is_page else result.report)
    if output is not None:
        compiled.save(output)
    return compiled
