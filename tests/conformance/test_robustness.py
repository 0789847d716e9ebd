"""The program at its limits, with the wrong file, on a full or read-only disk, and interrupted."""

import contextlib
import os
import shutil
import signal
import struct
import subprocess
import time
import zipfile
import zlib

import numpy as np
import pytest
import torch
from harness.cli import capped, wick
from harness.paths import ROOT, VELA, WICK
from torch import nn

DIGITS = ROOT / "examples" / "digits"
MODEL, DATA = DIGITS / "model.pt2", DIGITS / "calibration.npz"
FOR_NPU = ("--target", "ethos-u55-128", "--calibration", DATA, "--no-cache")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("digits") / "digits.pte"
    wick("compile", MODEL, *FOR_NPU, "-o", path)
    return path


def assert_refused(message, *arguments):
    process = capped(*arguments, mebibytes=128)
    assert process.returncode == 1 and message in process.stderr, process.stderr


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.gain = nn.Parameter(torch.ones(1))

    def forward(self, x):
        return self.function(x, self.gain)


def spread(x, elements):
    return x.expand(elements)


N = 1 << 27  # floats in 512 MiB
GREEDY = {
    "a constant": (lambda x, w: x + torch.ones(3 * N).sum(), "limit of 1 GiB"),
    "many constants": (lambda x, w: sum(x + torch.arange(N // 8).sum() for _ in range(9)), "1 GiB"),
    "a chain of constants": (lambda x, w: x + torch.ones(N).sin().cos().sum(), "limit of 1 GiB"),
    "a spread weight": (lambda x, w: x + spread(w, 3 * N).sin().sum(), "limit of 1 GiB"),
    "a constant like an input": (lambda x, w: x.new_ones(3 * N).sum(), "limit of 1 GiB"),
    "an activation": (lambda x, w: spread(x, 5 * N).sin(), "limit of 2 GiB"),
    "activations together": (lambda x, w: [spread(x + i, N).sin() for i in range(5)], "2 GiB"),
    "elements": (lambda x, w: spread(x, 16 * N).sum(), "2147483647 elements"),
    "classes": (lambda x, w: nn.functional.one_hot(x.long(), 5 * N), "limit of 2 GiB"),
    "axes": (lambda x, w: x.reshape((1,) * 9), "limit of 8"),
}


@pytest.mark.parametrize("how", GREEDY)
def test_a_small_model_that_asks_for_too_much(how, tmp_path):
    function, message = GREEDY[how]
    model, data = tmp_path / "model.pt2", tmp_path / "data.npy"
    torch.export.save(torch.export.export(Calls(function), (torch.ones(1),)), model)
    np.save(data, np.ones((8, 1), np.float32))
    for target in ("cpu",), ("tosa-int", "--calibration", data):
        options = ("--threads", "1", "-o", tmp_path / "x.pte", "--target", *target)
        assert_refused(message, "compile", model, *options)


def test_an_operator_that_expands_to_too_many_nodes(tmp_path):
    module = Calls(
        lambda x, w: nn.functional.adaptive_avg_pool1d(x.expand(1, 4_000_000), 3_000_001)
    )
    torch.export.save(torch.export.export(module, (torch.ones(1),)), tmp_path / "model.pt2")
    process = capped("opt", tmp_path / "model.pt2", mebibytes=1024)
    assert process.returncode == 1 and "limit of 1000000 nodes" in process.stderr, process.stderr


def test_control_flow_past_the_limit_of_nesting(tmp_path):
    text = "graph {\n%x = input : bool<>\n%y = cond %x body=" * 17
    (tmp_path / "deep.wir").write_text(text)
    assert_refused("at most 16 deep", "opt", tmp_path / "deep.wir")


def test_a_file_past_the_limit(program, tmp_path):
    path = shutil.copy(program, tmp_path / "long.pte")
    os.truncate(path, (4 << 30) + 1)  # sparse
    assert_refused("limit of 4 GiB", "inspect", path)
    os.remove(path)


def claim(path, members):
    """An archive whose members say that they expand to the given sizes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, size in members.items():
            archive.writestr(name, b"")
            archive.getinfo(name).file_size = size


def directory_of(count):
    """An archive that lists one empty member so many times. Zipfile would take seconds."""
    member = struct.pack("<4s22xHH", b"PK\3\4", 1, 0) + b"x"
    directory = (struct.pack("<4s24xH16x", b"PK\1\2", 1) + b"x") * count
    end = struct.pack("<4sQ12x4Q", b"PK\6\6", 44, count, count, len(directory), len(member))
    locator = struct.pack("<4s4xQI", b"PK\6\7", len(member) + len(directory), 1)
    return member + directory + end + locator + b"PK\5\6\0\0\0\0" + b"\xff" * 12 + b"\0\0"


def test_archives_past_the_limits(program, tmp_path):
    path = tmp_path / "x.npz"
    run = ("run", program, "--threads", "1", "--input", path, "-o", tmp_path / "out.npz")
    claim(path, {"image.npy": 65 << 30})
    assert_refused("limit of 64 GiB", *run)
    path.write_bytes(directory_of(200_001))
    assert_refused("limit of 200000 files", *run)
    np.savez(path, *np.zeros(1025))
    assert_refused("limit of 1024 arrays", *run)


def test_an_image_past_the_limit(program, tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    path = tmp_path / "huge.png"
    for side in 12_000, 100_000:
        header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND"))
        options = ("--threads", "1", "--input", path, "-o", tmp_path / "out.npz")
        assert_refused("128 megapixels", "run", program, *options)


def test_a_table_past_the_limit(program, tmp_path):
    (path := tmp_path / "long.csv").write_text("1,2\n" * 4096)
    os.truncate(path, (256 << 20) + 1)
    options = ("--threads", "1", "--input", path, "-o", tmp_path / "out.npz")
    assert_refused("limit of 256 MiB", "run", program, *options)


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


def test_a_pointer_is_named_wherever_it_is_given(program, tmp_path):
    def pointer(name):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(POINTER)
        return tmp_path / name

    out = ("-o", tmp_path / "out")
    for arguments in (
        ("compile", pointer("m.pt2"), *FOR_NPU, *out),
        ("compile", MODEL, "--target", "tosa-int", "--calibration", pointer("d.npz"), *out),
        ("compile", MODEL, *FOR_NPU, "--vela-config", pointer("board.ini"), *out),
        ("run", pointer("m.pte"), "--input", DATA, *out),
        ("run", program, "--input", pointer("d.npy"), *out),
        ("run", program, "--input", pointer("photos/a.png").parent, *out),
        ("inspect", pointer("m.tosa")),
        ("bundle", pointer("m.pte"), *out),
        ("opt", pointer("m.pt2")),
    ):
        assert "git lfs pull" in wick(*arguments, status=1).stderr, arguments
    assert not (tmp_path / "out").exists()


def test_awkward_paths_and_a_board_file_from_windows(tmp_path):
    (arm,) = VELA.parents[1].glob("lib/*/site-packages/ethosu/config_files/Arm/vela.ini")
    system = ("--system-config", "Ethos_U55_Deep_Embedded", "--memory-mode", "Shared_Sram")
    programs = []
    for name, ini in (
        ("plain", arm.read_bytes()),
        ('-l\'été 100% "dernier"', b"\xef\xbb\xbf" + arm.read_bytes().replace(b"\n", b"\r\n")),
    ):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "board.ini").write_bytes(ini)
        files = {
            "--calibration": shutil.copy(DATA, folder),
            "--vela-config": folder / "board.ini",
            "--keep": folder / "kept",
            "-o": folder / "m.pte",
        }
        options = ("--target", "ethos-u55-128", "--no-cache", *system, *sum(files.items(), ()))
        wick("compile", shutil.copy(MODEL, folder), *options)
        programs.append(files["-o"].read_bytes())
    assert programs[0] == programs[1]


def writers(program, folder):
    """Each way in which a command writes to a folder."""
    compile_ = ("compile", MODEL, *FOR_NPU)
    return (
        (*compile_, "-o", folder / "m.pte"),
        (*compile_, "--report", folder / "r.json", "-o", os.devnull),
        (*compile_, "--keep", folder / "new" / "kept", "-o", os.devnull),
        ("run", program, "--input", DATA, "-o", folder / "out.npz"),
        ("bundle", program, "-o", folder / "new" / "firmware"),
    )


def start(wrapper, arguments, folder):
    """With `folder` for temporary files and the cache too, so that anything left behind shows."""
    environment = os.environ | {"TMPDIR": str(folder), "WICK_CACHE": str(folder / "cache")}
    return subprocess.Popen(
        [*wrapper, WICK, *arguments],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_a_full_disk(program, tmp_path):
    """A limit on the size of a file makes write() fail partway, as a full disk does."""
    for arguments in writers(program, tmp_path):
        process = start(("prlimit", "--fsize=512"), arguments, tmp_path)
        message = process.communicate()[1]
        assert process.returncode == 1 and "too large for this disk" in message, message
        assert not list(tmp_path.iterdir()), arguments
    message = wick("compile", MODEL, "--target", "cpu", "-o", "/dev/full", status=1).stderr
    assert "disk is full" in message and "free some space" in message


def test_a_full_disk_leaves_the_earlier_bundle_whole(program, tmp_path):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    folder, larger = tmp_path / "firmware", tmp_path / "larger.pte"
    wick("bundle", program, "--name", "model", "-o", folder)
    wick("compile", MODEL, "--target", "cpu", "-o", larger)
    before = files()
    arguments = ("bundle", larger, "--name", "model", "-o", folder)
    message = start(("prlimit", "--fsize=40000"), arguments, tmp_path).communicate()[1]
    assert "cannot write" in message and "model.c" in message
    assert files() == before


def test_a_read_only_folder(program, tmp_path):
    as_a_user = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    tmp_path.chmod(0o555)
    for arguments in writers(program, tmp_path):
        process = start(as_a_user, arguments, tmp_path)
        message = process.communicate()[1]
        assert process.returncode == 1 and "read-only; write elsewhere" in message, message
    # Neither the cache nor a folder for temporary files is needed.
    process = start(as_a_user, ("compile", MODEL, *FOR_NPU[:-1], "-o", os.devnull), tmp_path)
    message = process.communicate()[1]
    assert process.returncode == 0, message


@pytest.mark.parametrize("number", (signal.SIGINT, signal.SIGTERM, signal.SIGKILL))
def test_an_interrupt_at_any_moment(number, program, tmp_path):
    output = tmp_path / "m.pte"
    arguments = ("compile", MODEL, *FOR_NPU, "-o", output)
    began = time.monotonic()
    start((), arguments, tmp_path).communicate()
    duration, interrupted = time.monotonic() - began, 0
    for share in np.linspace(0, 1.1, 12):
        output.write_bytes(b"earlier")
        process = start(("env", "--default-signal"), arguments, tmp_path)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(share * duration)
        process.send_signal(number)
        interrupted += process.wait() == -number
        process.communicate()
        assert process.returncode in (0, -number)
        assert output.read_bytes() in (b"earlier", program.read_bytes())
        assert list(tmp_path.iterdir()) == [output]
    assert interrupted
