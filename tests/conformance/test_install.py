"""The three ways to install Wick, each used from outside the checkout and without PyTorch."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness.cli import U55, wick
from harness.paths import ROOT, TOOLS, VELA, WICK
from harness.tutorials import TUTORIALS, follow

DIGITS = ROOT / "examples/digits"
HEADERS = sorted((ROOT / "include/wick").glob("*.h"))
PIP = [TOOLS / "wheel/bin/python", "-m", "pip"]
COMPILE = ["compile", "model.pt2", "--target", U55, "--calibration", "calibration.npz"]

USER_SCRIPT = f"""
import importlib.util, numpy, wick
assert not importlib.util.find_spec("torch")
compiled = wick.compile("model.pt2", "{U55}", numpy.load("calibration.npz"), output="module.pte")
images, labels = numpy.load("test.npz")["image"], numpy.load("labels.npy")
assert wick.load(compiled).forward(images[0]).argmax() == labels[0]
assert wick.compare("model.pt2", compiled, images[:20], labels=labels[:20]).sqnr > 25
wick.bundle(compiled, "firmware", self_test=True)
print(wick.__version__)
"""


def run(*command, folder=None, **variables):
    process = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def reusing_objects(base):
    """With the flags of `make`, ccache has every object that names no folder."""
    return {
        "CC": os.environ.get("CC", "cc"),
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": base,
        "CCACHE_NOHASHDIR": 1,
        "CMAKE_ARGS": "-DWICK_WERROR=ON",
    }


def pip_install(requirement, folder, **variables):
    environment = folder / "my café env"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin/python"
    run(*PIP, "--python", python, "install", "--no-compile", requirement, **variables)
    return environment


def check_as_a_user(environment, folder):
    """The environment is not activated, and holds the only Vela within reach."""
    work = shutil.copytree(DIGITS, folder / "work")

    def as_user(program, *arguments):
        clean = ["env", "-i", f"HOME={folder}", "PATH=/nowhere"]
        return run(*clean, environment / "bin" / program, *arguments, folder=work)

    as_user("wick", *COMPILE, "-o", "command.pte")
    version = as_user("python", "-c", USER_SCRIPT)
    assert as_user("python", "-m", "wick", "--version") == f"wick {version}"
    assert f"wick {version}" == wick("--version").stdout
    assert (work / "firmware/model.h").exists()
    run(WICK, *COMPILE, "-o", "checkout.pte", folder=work)
    programs = {(work / f"{name}.pte").read_bytes() for name in ("command", "module", "checkout")}
    assert len(programs) == 1

    (metadata,) = environment.glob(f"lib/*/site-packages/wick_npu-{version.strip()}.*/METADATA")
    pin = (ROOT / "requirements/vela.txt").read_text().strip()
    assert f"Requires-Dist: {pin}\n" in metadata.read_text()
    assert "License-Expression: Apache-2.0\n" in metadata.read_text()
    assert (ROOT / "README.md").read_text() in metadata.read_text()
    for name in ("LICENSE", "NOTICE"):
        assert (metadata.parent / "licenses" / name).read_text() == (ROOT / name).read_text()
    assert (metadata.parent.parent / "wick/py.typed").exists()


def test_wheel(tmp_path):
    run("make", "-C", ROOT, "wheel", f"DIST={tmp_path}", **reusing_objects(ROOT))
    (wheel,) = tmp_path.glob("wick_npu-*-py3-none-manylinux*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for path in (ROOT, TOOLS, f"{Path.home()}/."):
        assert not [name for name, data in files.items() if os.fsencode(path) in data], path
    libraries = [name for name in files if re.search(r"\.libs/.", name)]
    notices = [name for name in files if re.search(r"/licenses/.*/copyright$", name)]
    assert len(notices) == len(libraries) >= 3

    environment = pip_install(wheel, tmp_path)
    for binary in environment.glob("lib/*/site-packages/wick/native/*"):
        needed = re.findall(r"(lib\w+).* => (.*) \(", run("ldd", binary))
        from_system = {name for name, path in needed if not path.startswith(str(environment))}
        assert from_system <= {"libc", "libm", "libz"} and len(needed) > len(from_system)
    check_as_a_user(environment, tmp_path)
    for name in TUTORIALS:
        variables = {"HOME": tmp_path, "PATH": f"{environment}/bin:/usr/bin:/bin"}
        follow(name, tmp_path / name, variables)


def test_git_url(tmp_path):
    repository = tmp_path / "repository"  # of the working tree, which may not be committed yet
    git = ["git", f"--git-dir={repository}/.git", "-c", "user.name=test", "-c", "user.email="]
    run("git", "init", repository)
    run(*git, "add", "--all", folder=ROOT)
    run(*git, "commit", "--message=Snapshot", folder=ROOT)
    url = f"git+{repository.as_uri()}"
    environment = pip_install(url, tmp_path, TMPDIR=tmp_path, **reusing_objects(tmp_path))
    check_as_a_user(environment, tmp_path)


@pytest.fixture
def prefix(tmp_path):
    """Installed and then moved, so that nothing can rely on where it was put."""
    run("cmake", "--install", WICK.parent, "--prefix", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "prefix")


def check_example(program, **variables):
    data = DIGITS / "model.pt2", DIGITS / "calibration.npz"
    assert "the drawing is a 7" in run(program, *data, WICK_VELA=VELA, **variables)


def test_example_builds_with_cmake(prefix, tmp_path):
    source = shutil.copytree(ROOT / "examples/library", tmp_path / "example")
    run("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", folder=source)
    run("cmake", "--build", "build", folder=source)
    check_example(source / "build/classify")
    assert run(prefix / "bin/wick", "--version") == wick("--version").stdout


def test_example_builds_with_pkg_config(prefix, tmp_path):
    (description,) = prefix.rglob("wick.pc")
    flags = run("pkg-config", "--cflags", "--libs", "wick", PKG_CONFIG_PATH=description.parent)
    run("cc", ROOT / "examples/library/classify.c", *shlex.split(flags), "-o", tmp_path / "example")
    check_example(tmp_path / "example", LD_LIBRARY_PATH=description.parent.parent)


def declared_names(folder=ROOT / "include"):
    code = "".join(run("cc", "-E", "-P", "-I", folder, path) for path in folder.glob("wick/*.h"))
    names = set(re.findall(r"\b(wick_\w+)\(", code) + re.findall(r"extern .*(wick_\w+)\W*;", code))
    return names - set(re.findall(r"(?:typedef|static) .*\b(wick_\w+)\(", code))


def test_library_exports_only_what_the_headers_declare():
    symbols = run("nm", "--dynamic", "--defined-only", WICK.parent / "libwick.so")
    exported = {line.split()[-1] for line in symbols.splitlines()}
    assert exported == declared_names() | declared_names(ROOT / "tests/released/include")


def test_cpp_links_with_every_name(tmp_path):
    lines = [f"#include <wick/{header.name}>" for header in HEADERS]
    lines += [f"auto *use_{name} = &{name};" for name in declared_names()]
    (tmp_path / "all.cpp").write_text("\n".join([*lines, "int main() {}\n"]))
    run("c++", "-I", ROOT / "include", "all.cpp", WICK.parent / "libwick.so", folder=tmp_path)


@pytest.mark.parametrize("standard", ["c99", "c11", "c++11", "c++20"])
def test_each_header_compiles_alone(standard, tmp_path):
    sources = [tmp_path / f"{header.stem}.c" for header in HEADERS]
    for source in sources:
        source.write_text(f"#include <wick/{source.stem}.h>\n" * 2 + "int not_empty;\n")
    language = ["-x", standard.rstrip("0123456789"), f"-std={standard}"]
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    run("cc", *language, *strict, "-I", ROOT / "include", *sources)
