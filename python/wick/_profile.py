"""wick.profile()"""

import ctypes
import json
from typing import Any

from . import _abi, _files
from ._files import ProgramLike
from ._options import PathLike, text
from ._session import Session, decode


def profile(
    program: ProgramLike,
    *,
    method: str | None = None,
    io_in_scratch: bool = False,
    measured: PathLike | None = None,
    vela_config: PathLike | None = None,
    system_config: str | None = None,
    memory_mode: str | None = None,
) -> dict[str, Any]:
    """Estimates a program's time on a board, as `wick profile --json` does."""
    options = _abi.ProfileOptions(
        method=text("method", method),
        json=True,
        io_in_scratch=io_in_scratch,
        measured=text("measured", measured),
        vela_config=text("vela_config", vela_config),
        system_config=text("system_config", system_config),
        memory_mode=text("memory_mode", memory_mode),
    )
    description = ctypes.c_char_p()
    session = Session()
    path = _files.program_file(session, program)
    session.call("wick_profile", session.handle, path, options, description, None)
    profiled: dict[str, Any] = json.loads(decode(description.value))
    return profiled
