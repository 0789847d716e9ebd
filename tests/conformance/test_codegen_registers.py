"""Wick's own command streams and weights against Vela's, since no silicon can judge them."""

import re
import subprocess

import numpy as np
import pytest
from ethosu.vela import api
from harness.paths import ROOT, WICK, shared
from npu import chains, constructs, registers, tflite
from npu.combinations import combinations
from npu.graph import Graph
from npu.own import OWN_SETUPS, generate
from npu.random_tosa import Generator
from npu.vela import SIZES, Setup, compile_with_vela, guard

from ethosu import mlw_codec

PAGE = ROOT / "docs/internals/codegen.md"
OWN_SIZES = [size for size in SIZES if "u85" not in size]
FAMILIES = (*constructs.EXACT, chains.fusions, chains.residual_blocks, chains.residual_blocks)

# The API works these out from real numbers, and cannot be given them.
OPERAND_SCALES = {"OPA_SCALE": -1, "OPB_SCALE": -1, "IFM_PRECISION": 0xC300}


def write(graph, outputs, path):
    path.write_bytes(graph.finish(list(outputs)))
    return path


@pytest.fixture(scope="module")
def corpus(request, tmp_path_factory):
    """TOSA files, each with a setup."""
    folder, cases = tmp_path_factory.mktemp("corpus"), []
    for index, family in enumerate(FAMILIES):
        graph = Graph()
        path = write(graph, family(graph), folder / f"{family.__name__}{index}.tosa")
        cases.append((path, OWN_SETUPS[index * 5 % len(OWN_SETUPS)]))
    for seed in range(len(OWN_SETUPS) * (20 if request.config.getoption("thorough") else 3)):
        generator = Generator(seed)
        outputs = generator.build(10)
        path = write(generator.g, outputs, folder / f"random{seed}.tosa")
        cases.append((path, OWN_SETUPS[seed % len(OWN_SETUPS)]))
    return cases


def own_operations(path, setup, **options):
    return registers.read_binary(generate(path, setup, **options).path)[0]


def comparable(op):
    """An ABS's scale has several spellings, and those of a sum's operands stay in the registers."""
    values = {name: value & ~OPERAND_SCALES.get(name, 0) for name, value in op.registers.items()}
    multiplier, shift = op.scale("OFM_SCALE")
    return values | {"BLOCKDEP": 0, "OFM_SCALE": multiplier / 2**shift}


def test_registers_are_those_of_velas_api(corpus):
    for path, setup in corpus:
        ours = own_operations(path, setup)
        theirs = registers.through_api(ours, setup)
        for index, (own, other) in enumerate(zip(ours, theirs, strict=True)):
            where = f"operation {index} of {path.name} for {setup}"
            assert (own.command, own.parameter) == (other.command, other.parameter), where
            assert comparable(own) == comparable(other), where
            assert own["BLOCKDEP"] <= other["BLOCKDEP"], where


@pytest.mark.parametrize("size", OWN_SIZES)
def test_blockdep_is_no_higher_than_that_of_velas_compiler(size, thorough, tmp_path):
    pairs = []
    for seed in range(40 if thorough else 4):
        graph = Graph(seed + 100 * OWN_SIZES.index(size))
        path = write(graph, chains.whole_layers(graph), tmp_path / "chain.tosa")
        guard(path)
        binary = compile_with_vela(path, Setup(size, "Sram_Only"), tmp_path)
        printed = subprocess.check_output([WICK.with_name("block-dependencies"), binary], text=True)
        pairs += [tuple(map(int, line.split())) for line in printed.splitlines()]
    assert all(own <= velas for velas, own in pairs)
    assert any(own for _, own in pairs)


@pytest.mark.parametrize("size", OWN_SIZES)
def test_the_drivers_header_is_velas(size, tmp_path):
    graph, setup = Graph(), Setup(size)
    path = write(graph, chains.whole_layers(graph), tmp_path / "chain.tosa")
    headers = []
    for binary in generate(path, setup).path, compile_with_vela(path, setup, tmp_path):
        with np.load(binary) as file:
            words = np.frombuffer(file["cmd_data"].tobytes(), "<u4").copy()
        words[registers.HEADER_WORDS - 1] -= len(words) - registers.HEADER_WORDS << 16
        headers.append(list(words[: registers.HEADER_WORDS]))
    assert headers[0] == headers[1]


def velas_combinations(corpus, folder):
    binaries = []
    for path, setup in corpus:
        guarded = folder / path.name
        guarded.write_bytes(path.read_bytes())
        guard(guarded)
        binaries.append(compile_with_vela(guarded, setup, folder))
    operator, dtype, quantizations, options = tflite.OPERATORS["softmax_int8"]
    path = folder / "softmax.tflite"
    path.write_bytes(tflite.one_operator(operator, dtype, (1, 4, 4, 12), quantizations, **options))
    compile_with_vela(path, OWN_SETUPS[0], folder, "raw", "--debug-force-legacy-core")
    binaries += folder.glob("softmax*.npz")
    return set().union(*(combinations(registers.read_binary(each)[0]) for each in binaries))


def test_the_docs_list_each_combination_that_vela_never_sets(corpus, tmp_path):
    usual = velas_combinations(corpus, tmp_path)

    def novel(**options):
        found = (combinations(own_operations(*case, **options)) for case in corpus)
        return set().union(*found) - usual

    rows = re.findall(r"^\| ((?:`[A-Z_]+`,? ?)+|any) \| ([^|]+) \|", PAGE.read_text(), re.MULTILINE)
    listed = {(name, trait) for names, trait in rows for name in re.findall(r"\w+", names)}
    assert novel() == listed
    assert not novel(conservative=True)


def streams_of(path):
    operations, constants = registers.read_binary(path)
    spans = {
        span: op
        for op in operations
        if op.command in ("CONV", "DEPTHWISE")
        for span in op.streams("WEIGHT", 1 + op["PARALLEL_MODE"])
    }
    return [(op, constants[span.address :][: span.length]) for span, op in spans.items()]


def decode(stream):
    return np.trim_zeros(mlw_codec.decode(bytearray(stream)), "b")


@pytest.mark.parametrize("size", OWN_SIZES)
def test_velas_decoder_reads_back_the_weights(size, tmp_path):
    shapes = [(19, 3, 3, 3), (40, 1, 1, 72), (9, 9, 10, 21), (8, 5, 2, 17), (37, 3, 3, 0)]
    kinds = [{}, {"density": 0.2}, {"levels": 5}, {"density": 0.02, "levels": 3}]
    setup = Setup(size, "Sram_Only")
    for index, (outputs, height, width, inputs) in enumerate(shapes * 4):
        graph, bits = Graph(index), 16 if index % 3 == 2 else 8
        x = graph.input(bits, (1, 12, 12, inputs or outputs))
        shape = (outputs, height, width, inputs) if inputs else (height, width, outputs, 1)
        values = graph.values(8, shape, low=-127)
        kind = kinds[index // len(shapes)]
        if "levels" in kind:
            values = graph.random.choice(values.flatten()[: kind["levels"]], shape)
        values = values * (graph.random.random(shape) < kind.get("density", 1))
        y = (graph.conv if inputs else graph.depthwise)(x, graph.const(8, values))
        path = write(graph, [graph.rescale(y, bits, 0.001)], tmp_path / "layer.tosa")
        streams = streams_of(generate(path, setup).path)
        volume = values if inputs else values.transpose(2, 0, 1, 3)
        for core, (op, stream) in enumerate(streams):
            expected = api.npu_encode_weights(
                registers.accelerator_of(setup),
                np.ascontiguousarray(volume[core :: len(streams)], np.int16),
                (1, 1),
                bits,
                (op["OFM_BLK_DEPTH_M1"] + 1) // len(streams),
                not inputs,
                registers.for_api(op).block_traversal,
            )
            assert list(decode(stream)) == list(decode(expected)), (shape, kind)


@pytest.mark.parametrize("name", ["resnet8", "ds-cnn", "mobilenet-vww", "autoencoder"])
def test_trained_weights_are_as_small_as_velas(name, tmp_path):
    model = shared(f"models/{name}/reference-int8.tflite")
    command = [WICK, "compile", model, "--target", "ethos-u55-128", "--codegen", "wick"]
    subprocess.run([*command, "--keep", tmp_path, "-o", tmp_path / "m.pte"], check=True)
    setup, tosa = Setup("ethos-u55-128", "Sram_Only"), tmp_path / "partition_0.tosa"
    ours = sum(len(stream) for _, stream in streams_of(generate(tosa, setup).path))
    guard(tosa)
    theirs = sum(len(stream) for _, stream in streams_of(compile_with_vela(tosa, setup, tmp_path)))
    print(f"{ours} bytes against Vela's {theirs}: {ours / theirs:.3f}")
    assert ours <= 1.02 * theirs
