"""Settings that every conformance test shares. The helpers are in harness/."""

import os

import pytest

# The tests run one to a core, and forking is only safe while PyTorch has started no threads.
os.environ["OMP_NUM_THREADS"] = "1"

pytest.register_assert_rewrite("harness")


def pytest_addoption(parser):
    parser.addoption(
        "--cases",
        default="",
        help="operators or single cases of the operator suite, such as conv2d,softmax_3",
    )
    parser.addoption(
        "--seeds", default="0:24", help="the random graphs to try: one seed, or FIRST:END"
    )
    parser.addoption(
        "--thorough",
        action="store_true",
        help="try every dialect on every target, and each operator case in a model of its own",
    )


@pytest.fixture
def thorough(request):
    return request.config.getoption("thorough")
