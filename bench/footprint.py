"""The flash and RAM that the runtime takes on a Cortex-M55, for a model that is all on the NPU."""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.docs import markdown_table, replace_section
from harness.paths import ROOT, WICK

GCC = "arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard -Os -ffunction-sections -fdata-sections"
QEMU = "qemu-system-arm -M mps3-an547 -nographic -nic none -semihosting -kernel"
LIMITS = {"flash": 12 * 1024, "static RAM": 512}
PRECHECKED_FLASH = 4000
MODEL_DATA = r"model_program|(payload|weights|initial)_\d+"


def run(command: str, *arguments: Any, folder: Path) -> str:
    words = [*command.split(), *map(str, arguments)]
    result = subprocess.run(
        words, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
    )
    if result.returncode != 0:
        raise RuntimeError(f"{words[0]} failed: {result.stdout}{result.stderr}")
    return result.stdout


def measure(program: Path, folder: Path, *options: str) -> dict[str, int]:
    """In bytes, without the program, the tensors and the driver, but with libc's and libgcc's."""
    run(
        "", WICK, "bundle", program, "--name", "model", "--qemu", "-o", ".", *options, folder=folder
    )
    needs = json.loads(run("", WICK, "inspect", program, "--json", folder=folder))
    gcc = f"{GCC} -I. -Iwick/include -Iwick/src"
    run(f"{gcc} -c model.c", *(folder / "wick/src/runtime").rglob("*.c"), folder=folder)
    objects = sorted(folder.glob("*.o"))
    main, driver = ROOT / "bench/footprint/main.c", ROOT / "bench/footprint/idle_driver.c"
    link = f"{gcc} -nostartfiles -Wl,--gc-sections"

    alone = "--specs=nano.specs -e main -Wl,--unresolved-symbols=ignore-all -o alone"
    run(f"{link} {alone}", main, *objects, "-lm", folder=folder)
    undefined = run("arm-none-eabi-nm -u alone", folder=folder).split()[1::2]
    assert all(name.startswith("ethosu_") for name in undefined), undefined
    text, data, bss = map(int, run("arm-none-eabi-size alone", folder=folder).split()[6:9])

    symbols = map(str.split, run("arm-none-eabi-nm -S -t d alone", folder=folder).splitlines())
    model = sum(int(words[1]) for words in symbols if re.match(MODEL_DATA, words[-1]))

    whole = "--specs=rdimon.specs -T qemu/an547.ld -DMEASURE_STACK qemu/startup.c -o whole"
    run(f"{link} {whole}", main, driver, *objects, "-lm", folder=folder)
    load_stack, run_stack = map(int, run(QEMU, "whole", folder=folder).split())
    return {
        "flash": text + data - model,
        "static RAM": data + bss - needs["arena_bytes"] - needs["scratch_bytes"],
        "stack at load": load_stack,
        "stack in a run": run_stack,
    }


def compile_digits(folder: Path, *options: str) -> Path:
    digits, program = ROOT / "examples/digits", folder / "digits.pte"
    inputs = digits / "model.pt2", "--calibration", digits / "calibration.npz", *options
    run("", WICK, "compile", *inputs, "--target", "ethos-u55-128", "-o", program, folder=folder)
    return program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", type=Path, help="for ethos-u55-128; default: digits")
    parser.add_argument("--write", action="store_true", help="into docs/reference/benchmarks.md")
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = options.program.absolute() if options.program else compile_digits(folder)
        for bundle, flags in (("Default", ()), ("`--prechecked`", ("--prechecked",))):
            sizes = measure(program, Path(tempfile.mkdtemp(dir=folder)), *flags)
            rows.append([bundle, *(f"{size:,}" for size in sizes.values())])
    table = markdown_table(["Bundle", *(what[0].upper() + what[1:] for what in sizes)], rows)
    print(table)
    if options.write:
        replace_section(ROOT / "docs/reference/benchmarks.md", "footprint", table)


if __name__ == "__main__":
    main()
