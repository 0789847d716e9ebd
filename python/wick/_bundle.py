"""wick.bundle()"""

import ctypes

from . import _abi, _files, _options
from ._data import Data, data_files
from ._files import ProgramLike
from ._options import Numbers, PathLike, Resize, text
from ._session import Session


def bundle(
    program: ProgramLike,
    output: PathLike,
    *,
    name: str | None = None,
    method: str | None = None,
    io_in_scratch: bool = False,
    scratch_in_arena: bool = False,
    cmsis_pack: bool = False,
    prechecked: bool = False,
    qemu: bool = False,
    self_test: bool = False,
    input: Data | None = None,
    calls: int | None = None,
    expect_from: ProgramLike | None = None,
    image_resize: Resize | None = None,
    image_mean: Numbers | None = None,
    image_std: Numbers | None = None,
) -> str:
    """Writes a program and the runtime as C files for a firmware, and returns a summary.

    Args:
        program: The result of `compile`, or the path or bytes of a .pte file.
        output: The folder to write.
        name: For files and symbols. Default: the name of the program's file, or else "model".

    `wick bundle --help` explains the other keywords.
    """
    options = _abi.BundleOptions(
        folder=text("output", output),
        name=text("name", name),
        method=text("method", method),
        io_in_scratch=io_in_scratch,
        scratch_in_arena=scratch_in_arena,
        cmsis_pack=cmsis_pack,
        prechecked=prechecked,
        qemu=qemu,
        self_test=self_test,
        images=_options.images(image_resize, image_mean, image_std),
        calls=_options.count("calls", calls),
    )
    summary = ctypes.c_char_p()
    session = Session()
    path = _files.program_file(session, program)
    options.input, _ = data_files(session, "input", input, path, method=method)
    if expect_from is not None:
        options.expect_from = _files.program_file(session, expect_from, "expect_from.pte")
    session.call("wick_bundle", session.handle, path, options, summary)
    return session.text(summary.value)
