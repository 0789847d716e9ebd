"""Bundles, built with gcc-arm-none-eabi and run on QEMU's Cortex-M55."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import torch
from harness.cli import U55, U65, U85, wick
from harness.model import export, import_file
from harness.paths import ROOT
from stock_programs import exported

QEMU = [
    "qemu-system-arm",
    "-M",
    "mps3-an547",
    "-nographic",
    "-nic",
    "none",
    "-semihosting",
    "-kernel",
]
PROJECTS = ROOT / "tests/conformance/firmware"
TOOLCHAIN = ROOT / "firmware/qemu/toolchain.cmake"
DIGITS, KEYWORDS = ROOT / "examples/digits", ROOT / "tests/released/keywords"
# This GCC may be too old to know the M85 by name.
M33, M85 = "-mcpu=cortex-m33", "-march=armv8.1-m.main+mve.fp+fp.dp"


def run(*command, status=0, folder=None):
    process = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process.stdout


def build(source, folder, **variables):
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, "--toolchain", TOOLCHAIN, *definitions)
    run("cmake", "--build", folder, "-j", 1)
    return folder / "firmware"


def compile_example(example, target, program, *options):
    data = () if target == "cpu" else ("--calibration", example / "calibration.npz")
    wick("compile", example / "model.pt2", "--target", target, *data, *options, "-o", program)
    return program


def bundle(program, folder, *options):
    wick("bundle", program, "--name", folder.name, "-o", folder, *options)
    return folder


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


def test_a_delegated_model_matches_the_pc_in_exactly_the_stated_memory(tmp_path):
    program = compile_example(DIGITS, U55, tmp_path / "digits.pte")
    test = "--self-test", "--input", DIGITS / "test.npz", "--calls", 8
    folder = bundle(program, tmp_path / "with space" / "digits", "--qemu", *test)
    firmware = build(folder, tmp_path / "build")
    assert run(*QEMU, firmware) == "digits: self-test PASS\n"

    stated = json.loads(wick("inspect", program, "--json").stdout)["arena_bytes"]
    sizes = run("arm-none-eabi-nm", "-S", "-t", "d", firmware)
    assert int(re.search(r"(\d+) b arena$", sizes, re.MULTILINE)[1]) == stated

    # The last word of the test's data is the last score of the last call.
    edit(folder / "digits.c", r"0x\w+,(\n};\nconst wick_rt_test)", r"0x4e6e6b28,\1")
    printed = run(*QEMU, build(folder, tmp_path / "build"), status=1)
    assert "call 7, output 0, element 9" in printed and "FAIL" in printed

    edit(folder / "main.c", "sizeof arena", "sizeof arena - 1")
    assert "too small the arena" in run(*QEMU, build(folder, tmp_path / "build"), status=1)


@pytest.mark.parametrize(("example", "cpu"), [(DIGITS, M33), (KEYWORDS, M85)], ids=["m33", "m85"])
def test_a_float_model_matches_the_pc_on_other_processors(example, cpu, tmp_path):
    """QEMU's M55 runs the instructions of both."""
    program = compile_example(example, "cpu", tmp_path / "model.pte")
    folder = bundle(program, tmp_path / "model", "--qemu", "--self-test")
    firmware = build(folder, tmp_path / "build", WICK_CPU=cpu)
    assert run(*QEMU, firmware) == "model: self-test PASS\n"
    symbols = run("arm-none-eabi-nm", firmware)
    assert "wick_rt_aten_convolution_out" in symbols and "wick_rt_aten_sin_out" not in symbols


class Remembering(torch.nn.Module):
    """Its state and `skip` must outlast two NPU calls, which its float input need not."""

    def __init__(self):
        super().__init__()
        self.first, self.middle, self.last = (torch.nn.Conv2d(3, 3, 3, s, 1) for s in (3, 1, 3))
        self.register_buffer("kept", torch.zeros(1, 3, 4, 4))

    def forward(self, x):
        skip = self.first(x)
        y = self.last(self.middle(skip)) + self.kept
        self.kept.copy_(y / 2)
        return y, skip


def test_scratch_can_lie_in_the_arena(tmp_path):
    torch.manual_seed(0)
    calls = [(torch.randn(1, 3, 32, 32),) for _ in range(6)]
    example = export(Remembering(), calls, tmp_path, dialects=("default",))["default"].folder
    options = (
        "--quant-override=middle=float",
        "--scratch-in-arena",
        f"--report={tmp_path}/report.json",
    )
    program = compile_example(example, U55, tmp_path / "model.pte", *options)
    test = "--self-test", "--input", example / "calibration.npz", "--calls", 6
    folder = bundle(program, tmp_path / "model", "--qemu", "--scratch-in-arena", *test)
    firmware = build(folder, tmp_path / "build")
    assert run(*QEMU, firmware) == "model: self-test PASS\n"

    memory = json.loads((tmp_path / "report.json").read_text())["memory"]
    sizes = run("arm-none-eabi-nm", "-S", "-t", "d", firmware)
    assert not re.search(r" b scratch$", sizes, re.MULTILINE)
    arena = int(re.search(r"(\d+) b arena$", sizes, re.MULTILINE)[1])
    assert arena == memory["sram_bytes"] < memory["arena_bytes"] + memory["scratch_bytes"]

    program = compile_example(DIGITS, "cpu", tmp_path / "cpu.pte")
    assert (
        "stay apart" in wick("bundle", program, "--scratch-in-arena", "-o", tmp_path / "cpu").stderr
    )


def test_executorchs_own_program_runs_with_fast_scratch(tmp_path):
    folder = bundle(exported("npu") / "model.pte", tmp_path / "stock", "--qemu", "--self-test")
    assert f'STOCK_NPU "{U65}"' in (folder / "stock.h").read_text()
    assert not re.search(r"FAST_SCRATCH_SIZE 0$", (folder / "stock.h").read_text(), re.MULTILINE)
    assert run(*QEMU, build(folder, tmp_path / "build")) == "stock: self-test PASS\n"


def test_a_u85_runs_on_qemu(tmp_path):
    program = compile_example(DIGITS, U85, tmp_path / "digits.pte")
    folder = bundle(program, tmp_path / "digits", "--qemu", "--self-test")
    assert run(*QEMU, build(folder, tmp_path / "build")) == "digits: self-test PASS\n"


def test_two_bundles_share_scratch_in_a_cpp_firmware(tmp_path):
    digits = compile_example(DIGITS, U55, tmp_path / "digits.pte", "--io", "int8")
    spotter = compile_example(KEYWORDS, U55, tmp_path / "spotter.pte", "--io", "int8")
    stream = "--input", KEYWORDS / "calibration.npz", "--calls", 40
    folders = [
        bundle(digits, tmp_path / "digits", "--qemu", "--self-test", "--io-in-scratch"),
        bundle(spotter, tmp_path / "spotter", "--qemu", "--self-test", *stream),
    ]
    bundles = ";".join(map(str, folders))
    firmware = build(PROJECTS, tmp_path / "build", MAIN="two_models.cpp", BUNDLES=bundles)
    assert run(*QEMU, firmware) == "40 calls agree\n"


def test_methods_share_state(tmp_path):
    program = exported("shared_state") / "model.pte"
    bundles = ";".join(str(bundle(program, tmp_path / m, "--method", m)) for m in ("add", "read"))
    firmware = build(PROJECTS, tmp_path / "build", MAIN="shared_state.cpp", BUNDLES=bundles)
    assert run(*QEMU, firmware) == "107\n"


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.full((2,), 5.0))

    def forward(self, x):
        self.total += x.sum(0)
        return self.total * 2


def test_firmware_picks_a_size_and_reaches_state_by_name(tmp_path):
    rows = {"x": {0: torch.export.Dim("rows", min=1, max=8)}}
    exported = torch.export.export(Tally(), (torch.ones(4, 2),), dynamic_shapes=rows)
    torch.export.save(exported, tmp_path / "model.pt2")
    program = compile_example(tmp_path, "cpu", tmp_path / "tally.pte")
    folder = bundle(program, tmp_path / "tally", "--qemu", "--self-test")
    assert run(*QEMU, build(folder, tmp_path / "build")) == "tally: self-test PASS\n"
    shutil.copy(PROJECTS / "sizes.c", folder / "main.c")
    assert run(*QEMU, build(folder, tmp_path / "build")) == "rows 4, total 108 9, output 216\n"


def test_a_self_test_can_take_its_outputs_from_tosa(tmp_path):
    program = compile_example(DIGITS, U85, tmp_path / "npu.pte")
    twin = compile_example(DIGITS, U85, tmp_path / "tosa.pte", "--delegate", "tosa")
    own = bundle(program, tmp_path / "own" / "u85", "--self-test")
    borrowed = bundle(program, tmp_path / "u85", "--self-test", "--expect-from", twin)
    assert "u85_self_test" in (own / "u85.c").read_text()
    assert (borrowed / "u85.c").read_text() == (own / "u85.c").read_text()
    assert "no board runs" in wick("bundle", twin, "-o", tmp_path / "no", status=1).stderr


def test_the_runtime_fits_its_budget(tmp_path):
    footprint = import_file(ROOT / "bench/footprint.py")
    sizes = footprint.measure(footprint.compile_digits(tmp_path), tmp_path)
    assert all(0 < sizes[what] <= limit for what, limit in footprint.LIMITS.items()), sizes


def test_a_prechecked_bundle_fits_its_budget(tmp_path):
    footprint = import_file(ROOT / "bench/footprint.py")
    sizes = footprint.measure(footprint.compile_digits(tmp_path), tmp_path, "--prechecked")
    assert 0 < sizes["flash"] <= footprint.PRECHECKED_FLASH


def test_prechecked_bundles_match_the_pc(tmp_path):
    """One has float ports and state, and the other its ports in scratch. A PC builds them."""
    spotter = compile_example(KEYWORDS, U55, tmp_path / "spotter.pte")
    digits = compile_example(DIGITS, U85, tmp_path / "digits.pte", "--io", "int8")
    for program, option in ((spotter, "--scratch-in-arena"), (digits, "--io-in-scratch")):
        test = "--prechecked", "--qemu", "--self-test", "--calls", 12, option
        folder = bundle(program, tmp_path / program.stem, *test)
        assert not (folder / "wick/src/runtime/flatbuffer.c").exists()
        run("cmake", "-G", "Ninja", "-S", folder, "-B", folder / "build")
        run("cmake", "--build", folder / "build", "-j", 1)
        assert run(folder / "build/firmware") == f"{program.stem}: self-test PASS\n"

    edit(folder / "main.c", "sizeof scratch", "sizeof scratch / 2")
    run("cmake", "--build", folder / "build", "-j", 1)
    assert "too small scratch" in run(folder / "build/firmware", status=1)
    program = compile_example(DIGITS, U55, tmp_path / "mixed.pte", "--quant-override=*=float")
    refusal = wick("bundle", program, "--prechecked", "-o", tmp_path / "mixed", status=1)
    assert "all on the NPU" in refusal.stderr


def test_a_cmsis_pack_builds_from_its_description_alone(tmp_path):
    program = compile_example(DIGITS, U55, tmp_path / "digits.pte")
    folder = bundle(program, tmp_path / "digits", "--self-test", "--cmsis-pack")
    (pack,) = folder.glob("*.pack")
    shutil.unpack_archive(pack, tmp_path / "pack", "zip")
    (description,) = (tmp_path / "pack").glob("*.pdsc")
    assert description.read_text() == (folder / description.name).read_text()

    package = ElementTree.parse(description).getroot()
    stem = f"{package.findtext('vendor')}.{package.findtext('name')}"
    assert description.name == f"{stem}.pdsc"
    assert pack.name == f"{stem}.{package.find('releases/release').get('version')}.pack"
    assert (description.parent / package.findtext("license")).exists()
    (component,) = package.iter("component")
    needed = package.find(f"conditions/condition[@id='{component.get('condition')}']/require")
    assert needed.get("Csub") == "Ethos-U Driver"

    files = [(file.get("category"), file.get("name")) for file in component.iter("file")]
    arguments = [
        f"-I./{os.path.dirname(name)}" if kind != "sourceC" else name for kind, name in files
    ]
    flags = "-mcpu=cortex-m55", "-std=c11", "-Wall", "-Werror", "-nostdlib", "-r"
    run("arm-none-eabi-gcc", *flags, *arguments, "-o", "all.o", folder=description.parent)
    missing = run("arm-none-eabi-nm", "-u", description.parent / "all.o")
    assert "ethosu_invoke_v3" in missing and "wick" not in missing and "digits" not in missing


@pytest.mark.parametrize("target", [U55, "cpu"])
def test_the_zephyr_sample_passes_and_the_module_needs_only_libm(target, tmp_path):
    options = ("--memory-mode", "Sram_Only") if target == U55 else ()
    program = compile_example(DIGITS, target, tmp_path / "digits.pte", *options)
    firmware = build(
        ROOT / "zephyr/samples/self_test",
        tmp_path,
        Zephyr_DIR=PROJECTS / "zephyr",
        WICK_BUNDLE=bundle(program, tmp_path / "model", "--self-test", "--qemu"),
        CONFIG_WICK_ETHOS_U=target == U55,
    )
    assert "self-test PASS" in run(*QEMU, firmware)

    def symbols(library, *options):
        lines = run("arm-none-eabi-nm", *options, library).splitlines()
        return {line.split()[-1] for line in lines if " " in line}

    runtime = tmp_path / "module/libwick.a"
    libm = run("arm-none-eabi-gcc", "-print-file-name=libm.a").strip()
    needed = symbols(runtime, "-u") - symbols(runtime, "--defined-only")
    needed -= symbols(libm, "--defined-only")
    needed = {name for name in needed if not name.startswith(("ethosu_", "__"))}
    assert "memcpy" in needed and needed <= {"memcpy", "memmove", "memset", "memcmp", "strlen"}
    data, bss = run("arm-none-eabi-size", "-t", runtime).splitlines()[-1].split()[1:3]
    assert (data, bss) == ("0", "0")
