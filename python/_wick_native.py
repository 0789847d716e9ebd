"""Finds Wick's compiled parts, and is the `wick` command of a pip installation.

It lies outside the package so that the command starts without importing NumPy.
"""

import importlib.machinery
import os
import signal
import sys

PROGRAM = "wick.exe" if sys.platform == "win32" else "wick"
LIBRARY = "libwick." + {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")


def find(name: str) -> str:
    """The path of the library or the program: in the installed package, or a checkout's build."""
    here = os.path.dirname(os.path.abspath(__file__))
    folders = [os.path.join(here, "wick", "native")]
    if os.path.exists(os.path.join(here, "..", "cmake", "install.cmake")):
        folders.append(os.path.join(here, "..", "build"))
    for folder in folders:
        if os.path.exists(path := os.path.join(folder, name)):
            return path
    raise ImportError(f"Wick's {name} is missing; reinstall wick-npu, or in a checkout run 'make'")


def own_vela() -> str | None:
    """This Python, if it has Vela and WICK_VELA asks for no other."""
    if os.environ.get("WICK_VELA") or not importlib.machinery.PathFinder.find_spec("ethosu"):
        return None
    return sys.executable


def main() -> None:
    if vela := own_vela():
        os.environ["WICK_VELA"] = vela
    if sys.platform == "win32":  # where exec would not wait
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C reaches the program too
        sys.exit(subprocess.call([find(PROGRAM), *sys.argv[1:]]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execv(find(PROGRAM), ["wick", *sys.argv[1:]])
