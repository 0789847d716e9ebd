"""Changing any one of the emulator's rounding rules makes tests/unit/npu_rounding_test.c fail."""

import re
import shutil
import subprocess

import pytest
from harness.paths import ROOT

CORE, FIXED_POINT = "ethosu", "runtime/integer/fixed_point.h"
ARITHMETIC, U55, U85 = (f"{CORE}/{name}.c" for name in ("arithmetic", "decode_u55", "decode_u85"))

# The file, what it says, and what to say instead.
CHANGES = {
    "double is natural": (U55, "0: return WICK_ROUND_DOUBLE", "0: return WICK_ROUND_SINGLE"),
    "truncation is down": (U55, "1: return WICK_ROUND_TO_ZERO", "1: return WICK_ROUND_DOWN"),
    "natural is double": (U55, "2: return WICK_ROUND_SINGLE", "2: return WICK_ROUND_DOUBLE"),
    "double starts at 31": (FIXED_POINT, "shift > first_bit", "shift >= first_bit"),
    "double ignores the sign": (FIXED_POINT, "value < 0 ? -first_half : first_half", "first_half"),
    "natural ties go down": (
        FIXED_POINT,
        "SINGLE: product += unit / 2",
        "SINGLE: product += (unit - 1) / 2",
    ),
    "operands round as outputs": (U55, "rounding_of(d, NPU_IFM_PRECISION)", "op->scale.rounding"),
    "int8 operands shift by 19": (U55, "? 15 : 20", "? 15 : 19"),
    "int16 operands shift by 16": (U55, "? 15 : 20", "? 16 : 20"),
    "wide operations multiply": (U55, "op->scale.multiplier = 1;", "(void)0;"),
    "channels round once": (
        f"{CORE}/execution.h",
        ".rounding = op->scale.rounding",
        ".rounding = 0",
    ),
    "pooled channels round once": (ARITHMETIC, "[c], op->scale.rounding", "[c], WICK_ROUND_SINGLE"),
    "shifts always round": (ARITHMETIC, "63), op->scale.rounding", "63), WICK_ROUND_SINGLE"),
    "left shifts saturate": (ARITHMETIC, "(int32_t)((uint32_t)a[i] <<", "((uint64_t)a[i] <<"),
    "averages tie upward": (ARITHMETIC, "-(count / 2)", "-((count - 1) / 2)"),
    "tables truncate": (ARITHMETIC, "7, WICK_ROUND_SINGLE", "7, WICK_ROUND_DOWN"),
    **{
        f"U85 mode {mode} is {other}": (
            U85,
            f"{mode}: return WICK_ROUND_{name};",
            f"{mode}: return WICK_ROUND_{other};",
        )
        for mode, (name, other) in enumerate(
            [
                ("DOUBLE", "DOUBLE_UP"),
                ("SINGLE", "AWAY"),
                ("DOUBLE_UP", "SINGLE"),
                ("AWAY", "DOUBLE"),
                ("TO_ZERO", "DOWN"),
                ("DOWN", "TO_ZERO"),
            ]
        )
    },
    "symmetric ties go up": (FIXED_POINT, "unit - ((int64_t)product < 0)", "unit"),
    "no first rounding is early": (U85, "field(d, code, 6, 5)", "0"),
    "both operands take one scale": (U85, "d, NPU_IFM2_SCALE", "d, NPU_IFM_SCALE"),
    "wide products multiply": (U85, "wide && f == WICK_NPU_MUL", "false"),
    "outputs always saturate": (U85, "field(d, NPU_ACTIVATION, 12, 1)", "false"),
    "nearest ties go back": (ARITHMETIC, "2 * past >= s.unit", "2 * past > s.unit"),
    "quotients round down": (ARITHMETIC, "a[i] / b[i]", "(a[i] - (a[i] % b[i] < 0) * b[i]) / b[i]"),
    "tanh ties go up": (ARITHMETIC, "8, WICK_ROUND_AWAY", "8, WICK_ROUND_SINGLE"),
    "sigmoid ties go up": (ARITHMETIC, "10, WICK_ROUND_AWAY", "10, WICK_ROUND_SINGLE"),
}


def build_and_run(folder, sources):
    """Compiles some sources of the copy in `folder`, beside the objects that are there."""
    flags = ["-std=c11", "-D_XOPEN_SOURCE=700", "-Isrc", f"-I{ROOT / 'include'}"]
    subprocess.run(["cc", "-c", *flags, *sources], cwd=folder, check=True)
    subprocess.run(["cc", *folder.glob("*.o"), "-lcmocka", "-lm"], cwd=folder, check=True)
    return subprocess.run([folder / "a.out"], capture_output=True, text=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    for part in ("base", CORE, "runtime"):
        ignored = shutil.ignore_patterns("kernels")
        shutil.copytree(ROOT / "src" / part, folder / "src" / part, ignore=ignored)
    sources = [
        *(folder / "src" / CORE).glob("*.c"),
        *(f"src/base/{name}.c" for name in ("context", "list", "map", "text")),
        *(f"src/base/os/posix/{name}.c" for name in ("files", "system")),
        "src/runtime/integer/scalar.c",
        "src/runtime/vela_blob.c",
        *(ROOT / f"tests/unit/{name}.c" for name in ("npu_rounding_test", "npu_stream", "support")),
    ]
    assert build_and_run(folder, sources).returncode == 0
    return folder


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_rule_fails_a_test(name, original, tmp_path):
    file, before, after = CHANGES[name]
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "src" / file
    pattern = r"\s+".join(map(re.escape, before.split()))
    text, count = re.subn(pattern, after, path.read_text())
    assert count == 1, f"{file} no longer says `{before}` once"
    path.write_text(text)
    users = [file] if file.endswith(".c") else [ARITHMETIC, f"{CORE}/layers.c"]
    process = build_and_run(tmp_path, [f"src/{each}" for each in users])
    assert "[  FAILED  ]" in process.stderr
