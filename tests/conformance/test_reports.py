"""The JSON report against Vela's files and the program, and the page in a browser."""

import csv
import json
import re
import shutil
import zipfile

import numpy as np
import pytest
from harness.browser import ask
from harness.cli import U55, U65, U85, wick
from harness.model import load_outputs
from harness.paths import ROOT

DIGITS = ROOT / "examples" / "digits"
CALIBRATED = ("--calibration", DIGITS / "calibration.npz")
HOSTILE = (
    "</script><img src=x onerror=faults.push(1)><!--<script>\"'&amp;\\u003c@SCRIPT@"
    "%s%n${faults}\x1b[2J\x9b\u2028\u202e\xe9\U0001f525"
)


def compile_reports(model, folder, *options):
    """The JSON report, the page's path and the summary."""
    folder.mkdir(exist_ok=True)
    report, page = folder / "report.json", folder / "report.html"
    files = ("-o", folder / "model.pte", "--report", report, "--report", page)
    summary = wick("compile", model, *files, *options).stdout
    return json.loads(report.read_text("ascii")), page, summary


@pytest.mark.parametrize("target", (U55, U65, U85))
def test_figures_are_those_of_vela_and_the_program(target, tmp_path):
    options = ("--target", target, *CALIBRATED, "--io", "int8", "--keep", tmp_path / "keep")
    report, _, summary = compile_reports(DIGITS / "model.pt2", tmp_path, *options)
    npu, memory = report["npu"], report["memory"]
    (path,) = (tmp_path / "keep").glob("*_summary_*.csv")
    (vela,) = csv.DictReader(path.read_text().splitlines())
    assert npu["vela_cycles"] == float(vela["cycles_total"])
    assert npu["clock_hz"] == float(vela["core_clock"])
    assert npu["milliseconds"] == pytest.approx(1e3 * npu["cycles"] / npu["clock_hz"])
    assert npu["sram_bytes"] == 1024 * float(vela["sram_memory_used"])

    layers = {layer["module"]: layer for layer in report["layers"]}
    assert sum(layer["cycles"] for layer in report["layers"]) == npu["cycles"]
    assert layers["features.3"]["macs"] == 8 * 8 * 16 * 3 * 3 * 8
    assert layers["classifier"]["macs"] == 256 * 10
    assert layers["classifier"]["op"] == "aten.linear.default"

    wick("bundle", tmp_path / "model.pte", "-o", tmp_path / "bundle")
    header = (tmp_path / "bundle" / "model.h").read_text()
    sizes = {name: int(size) for name, size in re.findall(r"MODEL_(\w+)_SIZE (\d+)\n", header)}
    assert memory["program_bytes"] == sizes["PROGRAM"]
    assert memory["arena_bytes"] == sizes["ARENA"]
    assert memory["scratch_bytes"] == sizes["SCRATCH"]
    assert memory["fast_scratch_bytes"] == sizes["FAST_SCRATCH"]
    in_sram = sizes["SCRATCH" if memory["scratch_in_sram"] else "FAST_SCRATCH"]
    in_sram += sizes["PROGRAM"] * (report["memory_mode"] == "Sram_Only")
    assert memory["sram_bytes"] == sizes["ARENA"] + in_sram
    timeline = memory["timeline"]
    assert max(step["arena_bytes"] for step in timeline) == memory["arena_lower_bound"]
    on_npu = [step["npu_bytes"] for step in timeline if step["runs_on"] == "npu"]
    assert 0 < max(on_npu) <= npu["sram_bytes"]
    assert sum(each["bytes"] for each in memory["arena_at_peak"]) == memory["arena_lower_bound"]

    for figure in (report["cycles"], npu["cycles"], memory["sram_bytes"], memory["program_bytes"]):
        assert f" {figure:,} " in summary
    assert f"scale {report['inputs'][0]['scale']:.9g}," in summary


def test_reports_depend_on_neither_folder_nor_threads(tmp_path):
    folders = [tmp_path / "one", tmp_path / "another é"]
    for threads, folder in enumerate(folders, 1):
        folder.mkdir()
        model = shutil.copy(DIGITS / "model.pt2", folder)
        compile_reports(model, folder, "--target", U55, *CALIBRATED, "--threads", threads)
    for name in ("report.json", "report.html"):
        assert (folders[0] / name).read_bytes() == (folders[1] / name).read_bytes()


def rewrite_digits(path, change):
    """Saves the example with `change(node)` applied to each node of its graph."""
    with zipfile.ZipFile(DIGITS / "model.pt2") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith("models/model.json"):
                document = json.loads(data)
                for node in document["graph_module"]["graph"]["nodes"]:
                    change(node)
                data = json.dumps(document)
            new.writestr(name, data)
    return path


def test_page_shows_the_report(tmp_path):
    options = ("--target", U55, *CALIBRATED, "--sram-budget", "64K")
    report, page, _ = compile_reports(DIGITS / "model.pt2", tmp_path, *options)
    assert not re.search(r"https?:|url\(|@import|\b(src|href)=", page.read_text())
    script = """
        const seen = {
          operators: texts("#graph .npu .pill"),
          cycles: texts("#cycles tbody td:nth-child(3)"),
          bounds: texts("#cycles tbody td:nth-child(5)"),
          steps: texts("#steps tbody td:nth-child(2)"),
          levels: texts("#memory .level text"),
          errors: texts("#error tbody td:nth-child(2)"),
          background: getComputedStyle(document.body).backgroundColor,
        };
        all("#cycles tbody tr")[0].click();
        seen.chosen = texts("#details h2");
        all("#depth")[0].value = 1;
        send("depth", "change");
        seen.modules = texts("#cycles tbody td:first-child");
        return seen;"""
    light = ask(page, script, "--blink-settings=preferredColorScheme=1")
    dark = ask(page, script, "--blink-settings=preferredColorScheme=0")
    assert light.pop("background") != dark.pop("background")
    assert light == dark

    slowest_first = sorted(report["layers"], key=lambda layer: -layer["cycles"])
    assert {"conv2d", "max_pool2d", "linear"} <= set(light["operators"])
    assert light["cycles"] == [f"{layer['cycles']:,}" for layer in slowest_first]
    assert light["bounds"] == [layer["bound"] for layer in slowest_first]
    steps = sorted((step["cycles"] for step in report["cpu"]["steps"]), reverse=True)
    assert len(steps) == 3 and light["steps"] == [f"{cycles:,}" for cycles in steps]
    assert light["chosen"] == [slowest_first[0]["module"]]
    assert {"features", "classifier"} <= set(light["modules"])
    assert "budget 64 KiB" in light["levels"]
    worst = sorted(layer["sqnr"] for layer in report["accuracy"]["layers"])[:5]
    shown = [float(text.removesuffix(" dB")) for text in light["errors"]]
    assert worst and shown == pytest.approx(worst, abs=0.051)


def test_page_names_a_processor_and_every_kind_of_fallback(tmp_path):
    _, page, _ = compile_reports(DIGITS / "model.pt2", tmp_path, "--target=cortex-m4", *CALIBRATED)
    script = 'return [texts("#figures, footer, #cycles-title").join(), Object.keys(fallbackKinds)]'
    shown, known = ask(page, script)
    assert "cycles of a Cortex-M4" in shown and "Cycles are estimates" in shown
    assert "TOSA" not in shown and "NPU" not in shown
    source = (ROOT / "src/compiler/ir/placement.c").read_text()
    assert set(re.findall(r'\] = "(\w+)"', source)) - set(known) == {"conversion"}  # not listed


def test_sqnr_is_what_the_programs_give(tmp_path):
    outputs = {}
    for target in ("cpu", U55):
        options = ("--target", target, *CALIBRATED)
        report, _, _ = compile_reports(DIGITS / "model.pt2", tmp_path, *options)
        wick("run", tmp_path / "model.pte", "--input", CALIBRATED[1], "-o", tmp_path / "y.npz")
        outputs[target] = load_outputs(tmp_path / "y.npz")[0].astype(np.float64)
    noise = np.sum((outputs[U55] - outputs["cpu"]) ** 2)
    sqnr = 10 * np.log10(np.sum(outputs["cpu"] ** 2) / noise)
    # The compiler measures on a part of the samples.
    assert report["accuracy"]["sqnr"] == pytest.approx(sqnr, abs=1.5)
    assert report["accuracy"]["layers"][-1]["module"] == "classifier"


def test_names_stay_text(tmp_path):
    def rename(node):
        node["metadata"]["nn_module_stack"] = f"L__self__,{HOSTILE.replace(';', '')},Net"
        node["metadata"]["stack_trace"] = f'File "{HOSTILE}.py", line 7, in f\n  {HOSTILE}'

    model = rewrite_digits(tmp_path / "<b>model.pt2", rename)
    module = HOSTILE.replace(";", "")  # which would end an entry of the stack
    options = ("--target", U55, *CALIBRATED)
    report, page, summary = compile_reports(model, tmp_path, *options)
    assert {(each["module"], each["source"]) for each in report["layers"]} == {
        (module, f"{HOSTILE}.py:7")
    }
    assert all(line.isprintable() for line in summary.split("\n"))
    seen = ask(
        page,
        """all("#graph .row.npu")[0].click();
        return { title: texts("h1"), name: texts("#details h2"), code: texts("#details pre"),
                 elements: all("img, b").length };""",
    )
    assert seen == {"title": [model.name], "name": [module], "code": [HOSTILE], "elements": 0}


def long_graph(blocks):
    """Five nodes a block, with a skip connection, and in every hundredth block a fallback."""
    lines = ['%y0 = input name="x" : f32<1x8>']
    for i in range(blocks):
        body = [f"%a{i} = mul %y{i}, %y{i}", f"%b{i} = sub %a{i}, %y{i}"]
        body.append(f"%c{i} = add %b{i}, %a{i}" + ' cpu("too big; shrink it")' * (i % 100 == 99))
        body += [f"%d{i} = minimum %c{i}, %y0", f"%y{i + 1} = maximum %d{i}, %y{i}"]
        lines += [f'{line} at("n", "blocks.{i}", "net.py", {k})' for k, line in enumerate(body, 1)]
    return "\n".join(["graph {", *lines, f'output %y{blocks} name="y"', "}", ""])


def test_page_is_usable_at_5000_nodes(tmp_path):
    model = tmp_path / "long.wir"
    model.write_text(long_graph(1000))
    report, page, _ = compile_reports(model, tmp_path, "--target", "tosa-fp")
    assert report["operators"] == {"npu": 4990, "cpu": 10, "conversions": 0}
    seen = ask(
        page,
        """const seen = { first: texts("#details h2"), why: texts("#details p")[0] };
        all("#next-cpu")[0].click();
        seen.second = texts("#details h2");
        all("#search")[0].value = "blocks.777";
        send("search", "input");
        seen.found = [...texts("#details h2"), ...texts("#matches")];
        seen.inView = texts("#graph .chosen .pill");
        all("#graph")[0].scrollTop = 1e9;
        send("graph", "scroll");
        seen.last = texts("#graph .pill").at(-1);
        seen.colours = ["npu", "cpu"].map((place) =>
          getComputedStyle(all(`#graph .${place} .pill`)[0]).color);
        seen.elements = all("*").length;
        return seen;""",
    )
    assert seen["first"] == ["blocks.99"] and seen["second"] == ["blocks.199"]
    assert seen["why"] == "Why: too big"
    assert seen["found"] == ["blocks.777", "1 of 5"] and seen["inView"] == ["mul"]
    assert seen["last"] == "output"
    assert len(set(seen["colours"])) == 2
    assert seen["elements"] < 1000, "the page must draw only what is in view"
