"""Builds a wheel that carries the shared libraries it needs, and their licence notices.

Usage: build_wheel.py FOLDER, in an environment with requirements/wheel.txt.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run(*command: str | Path) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # for patchelf
    done = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}build_wheel: '{' '.join(map(str, command))}' failed")
    return done.stdout


def module(name: str, *arguments: str | Path) -> None:
    run(sys.executable, "-m", name, *arguments)


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def copy_notices(library: Path, folder: Path) -> None:
    """Takes them from the Debian package that the library came from."""
    original = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)  # auditwheel adds a hash
    package = run("dpkg-query", "--search", f"*/{original}").split(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    (folder / package).mkdir(parents=True, exist_ok=True)
    shutil.copy(notice, folder / package)
    for cited in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()):
        shutil.copy(cited, folder / package)


def main() -> None:
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        module("pip", "wheel", "--no-deps", "--no-build-isolation", "-w", work / "plain", ROOT)
        module("auditwheel", "repair", "-w", work / "whole", only(work, "plain/*.whl"))
        wheel = only(work, "whole/*.whl")
        module("wheel", "unpack", "-d", work / "open", wheel)
        for library in work.glob("open/*/*.libs/*"):
            copy_notices(library, only(work, "open/*/*.dist-info") / "licenses")
        module("wheel", "pack", "-d", destination, only(work, "open/*"))
    print(destination / wheel.name)


if __name__ == "__main__":
    main()
