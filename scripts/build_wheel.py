"""Builds a wheel that carries the libraries it needs, and their licence notices.

Usage: build_wheel.py FOLDER [windows|macos], in an environment with requirements/wheel.txt.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = Path(os.environ.get("WICK_TOOLS") or Path.home() / ".cache/wick")
PLATFORM_TAGS = {"windows": "win_amd64", "macos": "macosx_13_0_arm64"}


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


def copy_notice(notice: Path, folder: Path) -> None:
    """A Debian package's copyright file, and the licences that it cites."""
    folder /= notice.parent.name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(notice, folder)
    for cited in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()):
        shutil.copy(cited, folder)


def notice_of(library: Path) -> Path:
    original = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)  # auditwheel adds a hash
    package = run("dpkg-query", "--search", f"*/{original}").split(":")[0]
    return Path("/usr/share/doc", package, "copyright")


def build(folder: Path, *settings: str) -> Path:
    options = [f"--config-settings={setting}" for setting in settings]
    module("pip", "wheel", "--no-deps", "--no-build-isolation", *options, "-w", folder, ROOT)
    return only(folder, "*.whl")


def build_for_linux(work: Path) -> tuple[Path, list[Path]]:
    """Returns the wheel, and the notices of the shared libraries that were copied into it."""
    module("auditwheel", "repair", "-w", work / "whole", build(work / "plain"))
    wheel = only(work, "whole/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        libraries = [Path(name) for name in archive.namelist() if re.search(r"\.libs/.", name)]
    return wheel, list(map(notice_of, libraries))


def cross_build(work: Path, system: str) -> tuple[Path, list[Path]]:
    """Likewise, with static libraries."""
    wheel = build(
        work / "plain",
        f"build-dir=build-wheel/{system}",
        f"cmake.toolchain-file={ROOT}/cmake/toolchains/{system}.cmake",
        f"wheel.tags=py3-none-{PLATFORM_TAGS[system]}",
        "install.strip=false",
        *(f"cmake.define.CMAKE_{kind}_LINKER_FLAGS=-s" for kind in ("EXE", "SHARED")),
    )
    return wheel, list(TOOLS.glob(f"{system}/notices/*/copyright"))


def main() -> None:
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        wheel, notices = cross_build(work, sys.argv[2]) if sys.argv[2:] else build_for_linux(work)
        module("wheel", "unpack", "-d", work / "open", wheel)
        for notice in notices:
            copy_notice(notice, only(work, "open/*/*.dist-info") / "licenses")
        module("wheel", "pack", "-d", destination, only(work, "open/*"))
    print(destination / wheel.name)


if __name__ == "__main__":
    main()
