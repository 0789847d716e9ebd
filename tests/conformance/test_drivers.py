"""Bundles on each version of the stand-in driver, with its model of a data cache."""

import re

import pytest
from harness.cli import U55, U65, U85, wick
from harness.paths import ROOT, WICK, shared
from test_firmware import DIGITS, KEYWORDS, PROJECTS, QEMU, build, compile_example, edit, run

RELEASED = ROOT / "tests/released"
VERSIONS = ["no-hooks", "22.05", "24.08", "24.11", "25.02", "25.05", "2.0", "2.0-multi"]


def bundle(program, tmp_path, *options):
    folder = tmp_path / "model"
    options = "--name", "model", "--qemu", "--self-test", "--calls", 2, *options
    wick("bundle", program, *options, "-o", folder)
    return folder


def build_on_pc(folder, *flags):
    """Only the bundle's own files and the driver's part of the runtime are compiled."""
    npu = re.search(r'MODEL_NPU (".*")', (folder / "model.h").read_text())[1]
    sources = PROJECTS / "drivers.c", *folder.glob("emulated_*.c"), folder / "model.c"
    job = folder / "wick/src/runtime/ethosu_job.c"
    includes = [f"-I{folder / name}" for name in (".", "wick/include", "wick/src")]
    libraries = [WICK.parent / f"libwick_{name}.a" for name in ("ethosu", "runtime")]
    flags = f"-DWICK_EMULATED_NPU={npu}", *flags, *includes
    run("cc", *flags, *sources, job, *libraries, "-lm", "-o", folder / "firmware")
    return folder / "firmware"


def weight_offsets(program):
    return [block.start() + 32 for block in re.finditer(b"weight_data\0", program.read_bytes())]


CASES = {
    "float ports": (DIGITS, U55, (), ()),
    "state": (KEYWORDS, U55, ("--io=int8",), ()),
    "fast scratch": (DIGITS, U65, (), ()),
    "Wick's own stream": (KEYWORDS, U55, ("--io=int8", "--codegen=wick"), ()),
    "Wick's own, with fast scratch": (DIGITS, U65, ("--codegen=wick",), ()),
    "ports in scratch": (DIGITS, U85, ("--io=int8",), ("--io-in-scratch",)),
}


@pytest.mark.parametrize("case", CASES)
def test_every_version_gives_the_pcs_results(case, tmp_path):
    example, target, compiling, bundling = CASES[case]
    program = compile_example(example, target, tmp_path / "model.pte", *compiling)
    assert [offset % 32 for offset in weight_offsets(program)] == [0]
    assert run(build_on_pc(bundle(program, tmp_path, *bundling))).split() == VERSIONS


def test_scratch_in_the_arena_needs_no_hooks(tmp_path):
    program = compile_example(
        shared("models/autoencoder"), U55, tmp_path / "m.pte", "--effort=fast"
    )
    folder = bundle(program, tmp_path, "--scratch-in-arena")
    assert "SCRATCH_OFFSET" in (folder / "model.h").read_text()
    assert run(build_on_pc(folder)).split() == VERSIONS


def test_a_bundle_aligns_an_older_programs_weights(tmp_path):
    programs = [path for path in sorted(RELEASED.glob("*.pte")) if weight_offsets(path)]
    program = next(path for path in programs if all(at % 32 for at in weight_offsets(path)))
    folder = bundle(program, tmp_path)
    assert run(build_on_pc(folder), "25.05") == "25.05\n"

    edit(folder / "model.c", r"\[\] = {\n(0x00000000,){4}", "[] = {")
    edit(folder / "model.c", r"model_program \+ 4", "model_program")
    assert "region 0 is not aligned to 32 bytes" in run(build_on_pc(folder), "25.05")


# Without this part of the runtime, that version fails so.
NEEDS = {
    "a third region": (": config->scratch.data,", ": NULL,", "24.08", 4, "whole data cache"),
    "invalidating": (r"wick_rt_invalidate_cache\(.*;", "", "24.11", 1, "FAIL"),
    "cleaning": (r"wick_rt_clean_cache\(scratch.*;", "", "no-hooks", 1, "FAIL"),
    "reserving by kind": (r"HAS\(ethosu_reserve_driver_ex\)", "0", "2.0-multi", 1, "FAIL"),
    "ending a job": (r"HAS\(ethosu_soft_reset\)", "0", "22.05", 1, "FAIL"),
    "cancelling at load": ("job.owner = method", "job.owner = NULL", "25.05", 4, "wait for ever"),
}


@pytest.mark.parametrize("need", NEEDS)
def test_the_stand_in_shows_each_hazard(need, tmp_path):
    pattern, replacement, version, status, message = NEEDS[need]
    folder = bundle(compile_example(DIGITS, U55, tmp_path / "model.pte"), tmp_path)
    edit(folder / "wick/src/runtime/ethosu_job.c", pattern, replacement)
    assert message in run(build_on_pc(folder), version, status=status)


def test_the_self_test_passes_on_qemu(thorough, tmp_path):
    folder = bundle(compile_example(DIGITS, U55, tmp_path / "model.pte"), tmp_path)
    for version in VERSIONS if thorough else ("22.05", "24.11", "2.0-multi"):
        firmware = build(folder, tmp_path / "build", WICK_EMULATED_DRIVER=version)
        assert run(*QEMU, firmware) == "model: self-test PASS\n"
    firmware = build(folder, tmp_path / "build", WICK_EMULATED_DRIVER="21.11")
    assert "no such version" in run(*QEMU, firmware, status=4)
