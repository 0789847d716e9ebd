"""The files that Wick writes, as flatc and ExecuTorch read them."""

import json
import subprocess
from importlib.resources import files

import numpy as np
import pytest
from harness import stock
from harness.cli import U55, Program, wick
from harness.isolation import isolated
from harness.metrics import assert_identical
from harness.paths import ROOT

DIGITS = ROOT / "examples/digits"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("pte") / "digits.pte"
    options = "--target", U55, "--io", "int8", "--calibration", DIGITS / "calibration.npz"
    wick("compile", DIGITS / "model.pt2", *options, "-o", path)
    return path


def inspect(path):
    return json.loads(wick("inspect", path, "--json").stdout)


def test_flatc_reads_it_with_executorchs_schema(program, tmp_path):
    schema = files("executorch.exir._serialize") / "program.fbs"
    command = "flatc", "--json", "--strict-json", "--defaults-json", "-o", tmp_path, schema
    subprocess.run([*command, "--", program], check=True)
    document, ours = json.loads((tmp_path / "digits.json").read_text()), inspect(program)
    forward = document["execution_plan"][0]
    assert forward["non_const_buffer_sizes"] == [0, ours["arena_bytes"]]
    assert forward["values"][forward["inputs"][0]]["val"]["sizes"] == ours["inputs"][0]["shape"]
    blob = document["segments"][forward["delegates"][0]["processed"]["index"]]
    assert blob["size"] == ours["delegates"][0]["bytes"] and blob["offset"] % 16 == 0
    assert "wick.metadata" in [entry["key"] for entry in document["named_data"]]


def read_numbers(data, names):
    loaded = stock.runtime().load_program(data)
    return [loaded.load_method(name).execute([])[0] for name in names]


def test_the_stock_runtime_returns_the_scales(program):
    ours = inspect(program)
    ports = {"input0": ours["inputs"][0], "output0": ours["outputs"][0]}
    names = [f"{port}_{key}" for port in ports for key in ("scale", "zp")]
    expected = [port[key] for port in ports.values() for key in ("scale", "zero_point")]
    assert isolated("the stock runtime", read_numbers, program.read_bytes(), names) == expected


def test_it_means_the_same_after_executorch_has_rewritten_it(program, tmp_path):
    from executorch.exir._serialize._program import serialize_pte_binary

    rewritten = tmp_path / "rewritten.pte"
    rewritten.write_bytes(bytes(serialize_pte_binary(stock.deserialize(program))))
    assert rewritten.read_bytes() != program.read_bytes()
    results = [Program(path, {}, "").run(DIGITS / "test.npz") for path in (program, rewritten)]
    assert_identical(*results, "the rewritten program")


def test_integer_data_gives_the_integers_behind_the_floats(program, tmp_path):
    (given,), (returned,) = inspect(program)["inputs"], inspect(program)["outputs"]
    with np.load(DIGITS / "test.npz") as data:
        levels = np.rint(data["image"] * (1 / np.float32(given["scale"]))) + given["zero_point"]
    np.save(tmp_path / "levels.npy", levels.clip(-128, 127).astype(np.int8))
    (integers,) = Program(program, {}, "").run(tmp_path / "levels.npy")
    assert integers.dtype == np.int8
    reals = (integers.astype(np.float32) - returned["zero_point"]) * np.float32(returned["scale"])
    assert_identical([reals], Program(program, {}, "").run(DIGITS / "test.npz"), "converted")
