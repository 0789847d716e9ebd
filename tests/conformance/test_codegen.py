"""`--codegen wick` against the TOSA reference model, on the emulator, with no tolerance.

The emulator refuses a stream with a hazard, and here it may mend nothing.
"""

import json
import os
import re
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from harness import checks
from harness.cli import U55, U65, U85, compile_model, wick
from harness.metrics import assert_identical
from harness.model import Model
from harness.paths import WICK, shared
from networks import SIZES, network_model
from npu import chains, constructs
from npu.graph import Graph
from npu.own import OWN_SETUPS, Case, generate, own_setups_for
from npu.random_tosa import Generator
from npu.vela import Refused, Setup
from operators import suite
from test_tflite_in import QUANTIZED, calls_for, compiled, save_calls
from test_tflite_out import check as check_tflite

OWN = "--codegen", "wick"
PORTS = "--io", "int8", "--layout", "nhwc"
FAMILIES = (*constructs.EXACT, chains.fusions, chains.residual_blocks)
ODD_CONSTRUCTS = {
    **constructs.GUARDED,
    **{name: construct for name, (construct, *_) in constructs.MENDED.items()},
    **constructs.AVOIDED,
    **constructs.REFUSED,
}
# Lowering emits none of these for a U55 or U65.
BEYOND_THE_NPU = (
    "right shift that does not round",
    "padded 9x9 average",
    "bilinear resize",
    "matmul of int16",
    "shift of int16",
)
SATURATES = "product that overflows"  # where TOSA wraps


def case_of(family, folder):
    graph = Graph()
    return Case(graph, list(family(graph)), folder)


def turn_of(name, choices):
    return choices[sum(name.encode()) % len(choices)]


# TOSA graphs


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_construct(family, thorough, tmp_path):
    case, setups = case_of(family, tmp_path), own_setups_for(family.__name__, thorough)
    for setup in setups:
        case.check(setup)
    for setup in setups if thorough else setups[::3]:
        case.check(setup, conservative=True)


@pytest.mark.parametrize("name", [name for name in ODD_CONSTRUCTS if name != SATURATES])
def test_a_construct_that_vela_fails_on_needs_no_guard(name, thorough, tmp_path):
    case = case_of(lambda graph: [ODD_CONSTRUCTS[name](graph)], tmp_path)
    if name in BEYOND_THE_NPU:
        with pytest.raises(Refused):
            case.check(OWN_SETUPS[0])
        return
    for setup in OWN_SETUPS if thorough else own_setups_for(name)[::3]:
        case.check(setup)


@pytest.mark.parametrize("setup", OWN_SETUPS, ids=str)
def test_random_tosa(setup, thorough, tmp_path):
    for index in range(180 if thorough else 4):
        seed = OWN_SETUPS.index(setup) + index * len(OWN_SETUPS)
        generator = Generator(seed)
        outputs = generator.build(10)
        print(f"seed {seed}", *generator.history, sep="\n  ")
        Case(generator.g, outputs, tmp_path).check(setup, conservative=index % 4 == 3)


@pytest.mark.parametrize("setup", [each for each in OWN_SETUPS if each.least_sram], ids=str)
def test_every_budget_is_met_exactly(setup, thorough, tmp_path):
    case = case_of(chains.residual_blocks, tmp_path)
    least, ample = (generate(case.path, setup, budget) for budget in (0, 1 << 20))
    assert least.sram_bytes < ample.sram_bytes / 3
    assert least.cycles > ample.cycles
    count = 40 if thorough else 3
    for budget in np.geomspace(max(least.sram_bytes, 1000), ample.sram_bytes, count).astype(int):
        assert case.check(setup, budget=budget).sram_bytes <= budget


def test_time_grows_with_the_nodes(tmp_path):
    seconds = []
    for count in 6, 60:
        graph, path = Graph(), tmp_path / "graph.tosa"
        path.write_bytes(graph.finish(list(chains.residual_blocks(graph, count))))
        seconds.append(min(generate(path, Setup(U55)).seconds for _ in range(3)))
    print(f"{seconds[0]:.3f} s, then {seconds[1]:.3f} s")
    assert seconds[1] <= 15 * seconds[0]


# Whole compiles


def check_model(model, target, folder, *options):
    program, _ = checks.check_target(model, target, folder, *OWN, *options, decibels=None)
    assert not program.report["npu"]["repairs"]
    return program


def some_target(name):
    setup = turn_of(name, OWN_SETUPS[::2])
    return setup.accelerator, "--memory-mode", setup.memory_mode


@pytest.mark.parametrize("family", dict.fromkeys(case.family for case in suite.all_cases()))
def test_operators(family, thorough, tmp_path):
    model = suite.family_model(family, "default")
    for quant in ("a8w8", "a16w8") if thorough else ("a8w8",):
        target, *options = some_target(family + quant)
        program = check_model(model, target, tmp_path, *options, "--quant", quant)
        for case in suite.all_cases():
            if case.family == family and quant == "a8w8" and not case.may_fall_back(target):
                checks.assert_none_on_cpu(suite.fallbacks(program, case))


def pytest_generate_tests(metafunc):
    if metafunc.function is test_network:
        every = [name for name in SIZES if name != "dinov2_small"]
        is_thorough = metafunc.config.getoption("thorough")
        metafunc.parametrize("name", every if is_thorough else ("unet", "conformer", "gru"))


def test_network(name, tmp_path):
    target, *options = some_target(name)
    check_model(network_model(name), target, tmp_path, *options)


@pytest.mark.parametrize("name", QUANTIZED)
def test_tflite_model(name, thorough, tmp_path):
    model = shared(f"{name}.tflite")
    data = save_calls(tmp_path / "calls.npz", model, calls_for(model, 3))
    expected = compiled(model, "tosa-int", tmp_path).run(data)
    for setup in OWN_SETUPS[::2] if thorough else [turn_of(name, OWN_SETUPS[::2])]:
        options = *OWN, "--memory-mode", setup.memory_mode
        program = compiled(model, setup.accelerator, tmp_path, *options)
        assert not program.cpu_ops
        assert not program.report["npu"]["repairs"]
        assert_identical(expected, program.run(data), f"the emulator, for {setup}")


def small_model(name):
    return Model(shared(f"models/{name}"))


@pytest.mark.parametrize("target", [U55, U65])
def test_tflite_micro_runs_it(target, tmp_path):
    check_tflite(small_model("ds-cnn"), target, tmp_path, *OWN, *PORTS)


@pytest.mark.parametrize(
    "name, kibibytes, most_cycles",
    [("resnet8", 36, 166_000), ("ds-cnn", 17, 74_600), ("mobilenet-vww", 40, 143_000)],
)
def test_small_networks_keep_their_figures(name, kibibytes, most_cycles, tmp_path):
    def report_within(budget):
        options = *OWN, *PORTS, "--io-in-scratch", "--sram-budget", budget
        return compile_model(small_model(name), U55, tmp_path, *options).report

    assert report_within(f"{kibibytes}K")["memory"]["sram_bytes"] <= kibibytes * 1024
    assert report_within("1M")["npu"]["cycles"] <= most_cycles


# The options


def compile_keywords(folder, *options, status=0):
    model = shared("models/ds-cnn/reference-int8.tflite")
    return wick("compile", model, "-o", folder / "model.pte", *options, status=status)


def test_it_needs_no_vela_and_says_what_it_is(tmp_path):
    model = shared("models/ds-cnn/reference-int8.tflite")
    command = [WICK, "compile", model, "--target", U55, *OWN, "-o"]
    bare = {"PATH": "", "HOME": str(tmp_path), "WICK_VELA": os.devnull}
    alone = subprocess.run([*command, tmp_path / "a.pte"], env=bare, capture_output=True, text=True)
    assert alone.returncode == 0, alone.stderr
    assert "have not run on silicon" in alone.stdout
    wick(*command[1:], tmp_path / "b.pte", "--threads", "3")
    assert (tmp_path / "a.pte").read_bytes() == (tmp_path / "b.pte").read_bytes()


def test_each_point_of_the_curve_can_be_had(tmp_path):
    report, options = tmp_path / "report.json", ("--target", U55, *OWN, "--io-in-scratch")
    printed = compile_keywords(tmp_path, *options, "--sram-curve", "--report", report).stdout
    curve = json.loads(report.read_text())["npu"]["sram_curve"]
    assert len(curve) > 3
    for small, large in pairwise(curve):
        assert small["sram_bytes"] < large["sram_bytes"]
        assert small["cycles"] > large["cycles"]
    for point in curve:
        assert f"{point['cycles']:,}" in printed
        budget = str(point["sram_bytes"])
        compile_keywords(tmp_path, *options, "--sram-budget", budget, "--report", report)
        assert json.loads(report.read_text())["npu"]["cycles"] <= 1.05 * point["cycles"]


@pytest.mark.parametrize(
    "options, message",
    [
        (("--target", U85, *OWN), "U55 (or|and) U65"),
        (("--target", U55, *OWN, "--vela-flag=--optimise=Size"), "--sram-budget"),
    ],
)
def test_options_that_do_not_go_together(options, message, tmp_path):
    assert re.search(message, compile_keywords(tmp_path, *options, status=2).stderr)


def test_a_budget_that_cannot_be_met_says_what_can(tmp_path):
    options = "--target", U55, *OWN, "--io-in-scratch", "--sram-budget"
    message = compile_keywords(tmp_path, *options, "1K", status=1).stderr
    least = re.search(r"needs ([\d,]+) bytes", message)[1].replace(",", "")
    compile_keywords(tmp_path, *options, least)
