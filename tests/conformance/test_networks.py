"""Networks that users bring unmodified: see networks/."""

from harness import checks
from harness.cli import U55, U85
from harness.metrics import assert_sqnr
from harness.model import DIALECTS
from networks import SIZES, network_model

# The first two are in test_models.py, and the last is for the accuracy benchmark.
NETWORKS = [name for name in SIZES if name not in ("mobilenet_v2", "resnet18", "dinov2_small")]
# Decomposing a network takes seconds, so only these are tried in both dialects unless --thorough.
ALWAYS_IN_BOTH = ("mobilenet_v3_small", "unet", "conformer", "gru", "llama")
# Deep stacks of batch norms with random weights amplify rounding, and a BERT needs 16 bits, so no
# fixed figure suits them. The benchmarks compare their SQNR with ExecuTorch's.
NO_FIXED_SQNR = (
    "mobilenet_v3_small",
    "efficientnet_b0",
    "shufflenet_v2",
    "inception_v3",
    "lraspp",
    "minilm",
)
MIN_SQNR = 15


def pytest_generate_tests(metafunc):
    both = NETWORKS if metafunc.config.getoption("thorough") else ALWAYS_IN_BOTH
    pairs = [(name, each) for name in NETWORKS for each in DIALECTS[: 1 + (name in both)]]
    if "target" not in metafunc.fixturenames:
        metafunc.parametrize("name, dialect", pairs)
        return
    triples = [(*pair, U85) for pair in pairs]
    triples += [(*pair, U55) for pair in pairs if pair[1] == "default" or both is NETWORKS]
    metafunc.parametrize("name, dialect, target", sorted(triples))


def is_cache_write(fallback):
    return any(word in fallback["op"] for word in ("index_put", "index_copy", "scatter"))


def test_float(name, dialect, tmp_path):
    checks.check_cpu(network_model(name, dialect), tmp_path)


def test_quantized(name, dialect, target, tmp_path):
    model = network_model(name, dialect)
    decibels = None if name in NO_FIXED_SQNR else MIN_SQNR
    program, outputs = checks.check_target(model, target, tmp_path, decibels=decibels)
    left = [each for each in program.cpu_ops if not checks.is_int64_cast(each)]
    if target == U85:
        checks.assert_none_on_cpu(each for each in left if not is_cache_write(each))
    for fallback in left:
        assert ".py:" in fallback["source"], f"no source line is given for {fallback}"

    if name == "detector":
        for part, rows in (("boxes", slice(0, 4)), ("scores", slice(4, None))):
            assert_sqnr([model.expected[0][:, :, rows]], [outputs[0][:, :, rows]], part, 20)
