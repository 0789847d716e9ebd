"""Settings that every conformance test shares. The helpers are in harness/."""

import importlib

import pytest

pytest.register_assert_rewrite("harness")
importlib.import_module("harness")  # before any test imports PyTorch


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
