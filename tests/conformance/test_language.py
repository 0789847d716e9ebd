"""Language models and other transformers in miniature, with the outliers of trained ones."""

import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import checks
from harness.cli import U55, U85, compile_model, wick
from harness.metrics import sqnr
from harness.model import Model, export
from harness.paths import shared
from torch import nn

TOSA = "tosa-int"
WIDTH, HEADS, VOCABULARY, TOKENS = 48, 2, 600, 20


class Block(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norms = nn.ModuleList([norm(WIDTH), norm(WIDTH)])
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(*heads.unbind(), is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norms[1](x))))


class Encoder(nn.Module):
    """Channel 5 of the stream is `outlier` times the rest, and the gains of the norms undo that."""

    def __init__(self, norm, outlier):
        super().__init__()
        self.positions = nn.Parameter(torch.randn(TOKENS, WIDTH) / 4)
        self.blocks = nn.Sequential(Block(norm), Block(norm))
        self.norm = norm(WIDTH)
        self.positions.data[:, 5] = outlier
        for module in self.modules():
            if isinstance(module, norm):
                module.weight.data = (torch.rand(WIDTH) + 0.5) * max(outlier / WIDTH**0.5, 1)
                module.weight.data[5] = 0.1
                if norm is nn.LayerNorm:
                    module.bias.data = module.weight.data / WIDTH**0.5 * (outlier > 1)

    def forward(self, x):
        return self.norm(self.blocks(x + self.positions))


class LanguageModel(nn.Module):
    def __init__(self, norm=nn.RMSNorm, outlier=1, tied=True, vocabulary=VOCABULARY):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, WIDTH, padding_idx=3)
        self.encoder = Encoder(norm, outlier)
        self.head = nn.Linear(WIDTH, vocabulary, bias=False)
        self.embedding.weight.data *= 0.3 + torch.rand(vocabulary, 1)
        if tied:
            self.head.weight = self.embedding.weight

    def forward(self, ids):
        return self.head(self.encoder(self.embedding(ids)))


def exported(module, folder, make_input):
    calls = [(make_input(),) for _ in range(40)]
    return export(module.eval(), calls[32:], folder, calls[:32], ("default",))["default"]


def tokens(vocabulary=VOCABULARY):
    return lambda: torch.randint(vocabulary, (1, TOKENS), dtype=torch.int32)


def reached(model, program):
    return sqnr(model.expected[0], program.run(model.input)[0])


def layers_of(model, program):
    arguments = (model.path, program.path, "--input", model.input, "--json")
    return json.loads(wick("compare", *arguments).stdout)["layers"]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("target", "most"), [(U85, 100_000), (U55, 145_000), ("cortex-m55", 145_000)]
)
def test_a_table_with_a_large_column_takes_a_byte_for_each_use(target, most, tmp_path):
    """On a U85, its two uses count as one."""
    model = Model(shared("faults/tied-embedding"))
    program = compile_model(model, target, tmp_path)
    assert program.path.stat().st_size <= most
    assert reached(model, program) >= 20


@pytest.mark.parametrize("options", [(), ("--quant", "a8w8"), ("--effort", "fast")])
def test_tied_weights_are_stored_once_and_scores_do_not_tie(options, tmp_path):
    vocabulary = 4000
    model = exported(LanguageModel(vocabulary=vocabulary), tmp_path, tokens(vocabulary))
    program = compile_model(model, U85, tmp_path, "--no-fallback", *options)
    (delegate,) = program.ports["delegates"]
    assert delegate["weight_bytes"] < 1.7 * vocabulary * WIDTH
    (scores,) = program.run(model.input)
    assert sqnr(model.expected[0], scores) > 28
    assert len(np.unique(scores)) > 4096


class Remembering(LanguageModel):
    """The CPU writes its cache, so the embedding and the output layer are in two partitions."""

    def __init__(self, vocabulary):
        super().__init__(vocabulary=vocabulary)
        self.register_buffer("cache", torch.zeros(8, WIDTH))

    def forward(self, ids):
        x = self.encoder(self.embedding(ids))[0, -1:]
        self.cache.index_copy_(0, (ids[0, :1] % 8).long(), x)
        return self.head(x + self.cache.mean(0))


def test_a_shared_table_gives_the_oracles_integers(tmp_path):
    model = exported(LanguageModel(nn.LayerNorm, outlier=30), tmp_path, tokens())
    checks.check_target(model, U85, tmp_path, decibels=30)


def test_more_tokens_than_an_npus_axis_holds(tmp_path):
    layers = nn.Embedding(70_001, 16), nn.LayerNorm(16), nn.Linear(16, 70_001)
    layers[2].weight = layers[0].weight
    model = exported(nn.Sequential(*layers), tmp_path, lambda: torch.randint(70_001, (1,)).int())
    program = compile_model(model, U85, tmp_path, "--no-fallback")
    assert program.path.stat().st_size < 1.8 * 70_001 * 16
    assert reached(model, program) > 35


def test_two_partitions_share_a_table(tmp_path):
    vocabulary = 8000
    model = exported(Remembering(vocabulary), tmp_path, tokens(vocabulary))
    program = compile_model(model, U85, tmp_path)
    assert len(program.ports["delegates"]) > 1
    assert program.path.stat().st_size < 1.7 * vocabulary * WIDTH
    assert reached(model, program) > 28


@pytest.mark.parametrize(("norm", "tied"), [(nn.RMSNorm, True), (nn.LayerNorm, False)])
def test_an_outlier_channel_is_rotated_away(norm, tied, tmp_path):
    model = exported(LanguageModel(norm, 100, tied), tmp_path, tokens())
    plain = compile_model(model, TOSA, tmp_path, "--effort", "fast")
    in_bytes = compile_model(model, TOSA, tmp_path, "--quant", "a8w8")
    program = compile_model(model, TOSA, tmp_path)
    assert reached(model, plain) < 15
    assert reached(model, in_bytes) > reached(model, plain) + 3
    assert reached(model, program) > 30
    assert min(layer["sqnr"] for layer in layers_of(model, program)) > 10


def test_widening_does_not_double_a_table(tmp_path):
    vocabulary = 4000
    model = exported(LanguageModel(tied=False, vocabulary=vocabulary), tmp_path, tokens(vocabulary))
    program = compile_model(model, U85, tmp_path, "--quant", "a16w8")
    plain = compile_model(model, U85, tmp_path, "--quant", "a16w8", "--effort", "fast")
    assert program.path.stat().st_size < plain.path.stat().st_size - 0.8 * vocabulary * WIDTH
    assert reached(model, program) > 35


def with_massive_first_token(module):
    """One neuron fires for the first position alone, and writes thousands into one channel."""
    encoder = module.encoder
    block = encoder.blocks[0]
    encoder.positions.data[0, 7] = 50
    block.up.weight.data[0] = 0
    block.up.weight.data[0, 7] = 300 / block.norms[1].weight.data[7]
    block.up.bias.data[0] = -1200
    block.down.weight.data[:, 0] = 0
    block.down.weight.data[9, 0] = 4
    return module


def test_massive_activations(tmp_path):
    model = exported(with_massive_first_token(LanguageModel(tied=False)), tmp_path, tokens())
    only_wide = compile_model(model, TOSA, tmp_path, "--quant", "a16w8", "--effort", "fast")
    program = compile_model(model, U85, tmp_path)
    assert reached(model, only_wide) < 20
    assert reached(model, program) > 28
    assert layers_of(model, program)[-1]["sqnr"] > 25
    assert program.report["accuracy"]["widening"] > 1
    assert "times the cycles of 8 bits" in wick(*program.command, "-o", program.path).stdout


@pytest.mark.parametrize("scheme", ["a8w4", "a16w4"])
def test_4_bit_weights(scheme, tmp_path):
    model = exported(LanguageModel(outlier=30), tmp_path, tokens())
    narrow, usual = (compile_model(model, U85, tmp_path, *o) for o in (("--quant", scheme), ()))
    weights = sum(p.numel() for p in LanguageModel().encoder.blocks.parameters())
    assert narrow.path.stat().st_size < usual.path.stat().st_size - 0.4 * weights
    assert reached(model, narrow) > 20


def test_a_poor_encoder_gets_what_it_takes(tmp_path):
    model = exported(Encoder(nn.LayerNorm, 100), tmp_path, lambda: torch.randn(1, TOKENS, WIDTH))
    assert reached(model, compile_model(model, TOSA, tmp_path, "--quant", "a8w8")) < 22
    assert reached(model, compile_model(model, U85, tmp_path)) > 30
