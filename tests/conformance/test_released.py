"""Source written against 0.1.0 still builds and works. tests/released/ has that version's headers,
and the names and signatures of its Python module."""

import functools
import inspect
import re
import subprocess

import pytest
import wick
from harness.paths import ROOT, WICK

RELEASED = ROOT / "tests/released"
OLD, NEW = RELEASED / "include", ROOT / "include"
# A firmware builds the runtime from source, so its structs need not keep their layout.
RUNTIME = ("wick_rt_", "wick_fb")


def build_and_run(source, headers, folder):
    flags = ["-std=c11", "-Wall", "-Werror", "-I", headers, f"-Wl,-rpath,{WICK.parent}"]
    program = folder / "a.out"
    subprocess.run(["cc", *flags, source, WICK.parent / "libwick.so", "-o", program], check=True)
    return subprocess.check_output([program, folder], cwd=ROOT, text=True)


def test_a_client_gets_the_same_with_either_headers(tmp_path):
    old, new = (build_and_run(RELEASED / "client.c", each, tmp_path) for each in (OLD, NEW))
    assert "6 on the NPU" in old and old == new


def declarations(headers):
    """The code without comments, and each public struct's fields."""
    code = "".join(path.read_text() for path in sorted(headers.glob("wick/*.h")))
    code = re.sub(r"/\* The rest is private.*?(?=^\})", "\n", code, flags=re.S | re.M)
    code = re.sub(r"/\*.*?\*/", "", code, flags=re.S)
    bodies = re.findall(r"^typedef struct (\w+) \{(.*?)^\}", code, re.S | re.M)
    field = r"\(\*(\w+)\)\(.*;|(\w+)(?:\[\w+\])?[,;]"
    return code, {name: ["".join(m) for m in re.findall(field, body)] for name, body in bodies}


def evaluate(expressions, headers, folder):
    lines = [f"#include <wick/{path.name}>" for path in headers.glob("wick/*.h")]
    lines += ["#include <stdio.h>", "int main(void) {"]
    lines += [f'printf("%zu\\n", (size_t)({each}));' for each in expressions]
    (source := folder / "values.c").write_text("\n".join([*lines, "}"]))
    values = map(int, build_and_run(source, headers, folder).split())
    return dict(zip(expressions, values, strict=True))


def test_structs_grow_only_past_their_ends(tmp_path):
    (code, old_structs), (_, new_structs) = declarations(OLD), declarations(NEW)
    kept = re.findall(r"^  (WICK_\w+)", code, re.M)  # enumerators
    added = {}
    for struct, fields in old_structs.items():
        kept += [f"sizeof((({struct} *)0)->{field})" for field in fields]
        if not struct.startswith(RUNTIME):
            kept += [f"offsetof({struct}, {field})" for field in fields]
            for field in set(new_structs[struct]) - set(fields):
                added[f"offsetof({struct}, {field})"] = f"sizeof({struct})"
    # These lie within others, or in arrays.
    frozen = "strings", "compile_spec", "image_options", "array", "port"
    kept += [f"sizeof(wick_{name})" for name in frozen]
    old = evaluate([*kept, *set(added.values())], OLD, tmp_path)
    new = evaluate([*kept, *added], NEW, tmp_path)
    assert len(kept) > 200 and len(added) > 10
    assert [each for each in kept if old[each] != new[each]] == []
    # An old caller's padding may hold anything.
    assert [field for field, size in added.items() if new[field] < old[size]] == []


def test_every_function_keeps_its_type(tmp_path):
    code, _ = declarations(OLD)
    functions = re.findall(r"^(?!typedef|static)(\w[\w *]*?)\b(wick_\w+)(\([^;{]*\));", code, re.M)
    lines = [f"#include <wick/{path.name}>" for path in OLD.glob("wick/*.h")]
    lines += [f"{result}(*use_{name}){rest} = {name};" for result, name, rest in functions]
    (source := tmp_path / "types.c").write_text("\n".join([*lines, "int main(void) {}"]))
    assert len(functions) > 25
    build_and_run(source, NEW, tmp_path)


@pytest.mark.parametrize(
    "line", (RELEASED / "python.txt").read_text().splitlines(), ids=lambda line: line.split("(")[0]
)
def test_python_keeps_each_name_and_argument(line):
    path, _, parameters = line.partition("(")
    *owners, name = path.split(".")
    owner = functools.reduce(getattr, owners, wick)
    assert hasattr(owner, name) or name in owner.__annotations__
    if not parameters:
        return
    old = inspect.signature(eval(f"lambda {parameters[:-1]}: 0")).parameters
    new = inspect.signature(getattr(owner, name)).parameters
    for place, each in enumerate(old.values()):
        assert new[each.name].kind == each.kind
        assert each.default is each.empty or new[each.name].default == each.default
        assert each.kind == each.KEYWORD_ONLY or list(new).index(each.name) == place
    assert all(each.default is not each.empty for each in new.values() if each.name not in old)
