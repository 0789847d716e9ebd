"""wick.compare()"""

import dataclasses
import json
import os
from typing import Any

from numpy.typing import ArrayLike

from . import _abi, _files, _options
from ._data import Data, as_array, npz_bytes
from ._errors import NotMetError, OptionError
from ._files import ProgramLike
from ._methods import Models, method_data, model_files
from ._options import Numbers, PathLike, Resize
from ._session import Session, decode


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """How closely a program follows the float model."""

    sqnr: float
    """Of the worst output, in dB. Infinite if all are exact."""
    summary: str
    """What `wick compare` prints."""
    report: dict[str, Any]
    """The JSON report."""

    def __repr__(self) -> str:
        return self.summary.rstrip()


def compare(
    model: Models,
    program: ProgramLike,
    input: Data,
    *,
    labels: PathLike | ArrayLike | bool | None = None,
    min_sqnr: float | None = None,
    all_layers: bool = False,
    method: str | None = None,
    image_resize: Resize | None = None,
    image_mean: Numbers | None = None,
    image_std: Numbers | None = None,
    threads: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Measures a compiled program against the float model that it came from.

    Args:
        model: In any form that `compile` takes.
        program: The result of `compile`, or the path or bytes of a .pte file.
        input: Data in any form that calibration takes.
        labels: The class of each sample, as an array or an .npy or .csv file. True takes them from
            samples of the form (input, label), such as a DataLoader's.
        min_sqnr: Raise NotMetError if any output is below this, in dB.

    `wick compare --help` explains the other keywords.
    """
    if labels is True and _options.is_path(input):
        raise OptionError(
            "labels=True needs samples in memory; give the path of the labels instead"
        )
    options = _abi.CompareOptions(
        images=_options.images(image_resize, image_mean, image_std),
        min_sqnr=_options.number("min_sqnr", min_sqnr),
        all_layers=all_layers,
        method=_options.text("method", method),
        threads=_options.count("threads", threads),
    )
    result = _abi.Compared()
    session = Session(verbose)
    first, options.more_models, _ = model_files(session, model)
    paths = first, _files.program_file(session, program)
    options.input, options.more_inputs, own = method_data(
        session, "input", input, paths[1], method=method, labelled=labels is True
    )
    classes = own if isinstance(labels, bool) else labels
    if isinstance(classes, str | os.PathLike):
        options.labels = _options.text("labels", classes)
    elif classes is not None:
        options.labels = session.add_file("labels.npz", npz_bytes([as_array(classes)], ["labels"]))
    session.call("wick_compare", session.handle, *paths, options, result)
    report = json.loads(decode(result.report))
    comparison = Comparison(result.sqnr, session.text(result.summary), report)
    if result.shortfall:
        error = NotMetError(session.text(result.shortfall))
        error.comparison = comparison
        raise error
    return comparison
