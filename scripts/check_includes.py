"""Checks which folder of src/ includes which, by the layers of docs/internals/architecture.md."""

import graphlib
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# What each folder may include, besides itself and include/wick/. A name stands for all within it.
# Every folder but the freestanding ones may also include base/, and every stage the policy.
FREESTANDING = {"runtime": "", "ethosu": "runtime", "base": ""}
HOSTED = {
    "formats": "runtime",
    "simulator": "formats ethosu runtime",
    "compiler/policy": "",
    "compiler/memory": "",
    "compiler/ir": "runtime simulator/kernels",
    "compiler/target": "compiler/ir ethosu",
    "compiler/passes": "compiler/ir",
    "compiler/import": "compiler/passes compiler/target compiler/ir formats runtime/integer",
    "compiler/lower": "compiler/target compiler/ir formats/tosa runtime/integer",
    "compiler/legalize": "compiler/lower compiler/passes compiler/target compiler/ir "
    "runtime/kernels/support/fft.h",
    "compiler/quantize": "compiler/target compiler/ir formats/data simulator/kernels",
    "compiler/edit": "compiler/quantize compiler/legalize compiler/passes compiler/ir",
    "compiler/codegen": "compiler/target compiler/memory ethosu formats runtime/cortex_m "
    "runtime/integer simulator/timing",
    "compiler/emit": "compiler/codegen/codegen.h compiler/memory compiler/passes compiler/ir "
    "formats runtime/cortex_m simulator/timing simulator/ethosu/relocate.h",
    "compiler/assemble": "compiler/quantize/samples.h compiler/lower "
    "compiler/emit/container.h compiler/codegen/codegen.h "
    "compiler/passes compiler/target compiler/ir formats runtime/cortex_m simulator",
    "compiler/search": "compiler/edit compiler/quantize compiler/assemble compiler/legalize "
    "compiler/lower compiler/target compiler/ir formats simulator",
    "compiler": "compiler/import compiler/legalize compiler/passes compiler/search "
    "compiler/assemble compiler/emit/container.h compiler/target/boards.h compiler/ir formats",
    "tools": "compiler formats simulator ethosu runtime",
    "api": "tools compiler formats simulator",
    "cli": "formats/file.h formats/data/folder.h formats/data/script.h",
}
RULES = {name: allowed.split() for name, allowed in FREESTANDING.items()} | {
    name: ["base", *allowed.split(), *["compiler/policy"] * name.startswith("compiler")]
    for name, allowed in HOSTED.items()
}
# Only files within each of these may include what is in it.
PRIVATE = [
    "base/os/windows",
    "compiler/codegen/cortex_m",
    "compiler/codegen/ethosu",
    "compiler/codegen/vela",
    "compiler/emit/pte",
    "compiler/emit/tflite",
    "compiler/import/torch/aten",
]
OPEN_TO = {"compiler/import/torch/aten": "compiler/import/torch"}

# Headers that MinGW and macOS have, and those of Wick's libraries. Only these may use others.
PORTABLE = """assert complex ctype errno float inttypes limits math setjmp stdalign stdarg stdatomic
    stdbool stddef stdint stdio stdlib string strings pthread sched sanitizer/asan_interface
    csv ini jansson protobuf-c/protobuf-c sndfile stb_image utf8proc xxhash zip"""
SYSTEM_SPECIFIC = ["base/os", "runtime", "simulator/kernels/variants"]


def is_within(path: Path, folder: str) -> bool:
    return path.is_relative_to(folder)


def layer_of(path: Path) -> str:
    """The deepest folder with a rule. A new folder of the compiler needs one of its own."""
    name = str(Path(*path.parts[:2])) if path.parts[0] == "compiler" else path.parts[0]
    return "compiler" if name == str(path) else name


def included_by(path: Path) -> list[Path]:
    found = []
    for name in re.findall(r'^#include "(.*)"', (SOURCE / path).read_text(), re.MULTILINE):
        candidates = [(SOURCE / path.parent / name).resolve(), SOURCE / name]
        found += [each.relative_to(SOURCE) for each in candidates if each.exists()][:1]
    return found


def faults_of(path: Path, uses: dict[str, set[str]]) -> list[str]:
    layer = layer_of(path)
    if layer not in RULES:
        return [f"src/{path}: its folder has no rule in scripts/check_includes.py"]
    faults = []
    for header in included_by(path):
        is_hidden = any(
            is_within(header, folder) and not is_within(path, OPEN_TO.get(folder, folder))
            for folder in PRIVATE
        )
        is_foreign = layer_of(header) != layer
        if is_foreign:
            uses.setdefault(layer, set()).add(layer_of(header))
        if is_hidden or (is_foreign and not any(is_within(header, n) for n in RULES[layer])):
            faults.append(f"src/{path}: may not include {header}")
    if not any(is_within(path, folder) for folder in SYSTEM_SPECIFIC):
        for name in re.findall(r"^#include <(.*)\.h>", (SOURCE / path).read_text(), re.MULTILINE):
            if name not in PORTABLE.split():
                faults.append(f"src/{path}: not every system has <{name}.h>; use base/os")
    return faults


def main() -> None:
    uses: dict[str, set[str]] = {}
    files = sorted(path.relative_to(SOURCE) for path in SOURCE.rglob("*.[ch]"))
    faults = [fault for path in files for fault in faults_of(path, uses)]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append("these folders include each other in a circle: " + ", ".join(error.args[1]))
    if faults:
        sys.exit("\n".join(faults))


main()
