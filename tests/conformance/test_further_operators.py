"""The operators beyond the main suite, in float, on both runtimes."""

from functools import partial

import pytest
from harness import stock
from harness.cli import compile_model
from harness.model import DIALECTS, Model, export
from operators import lists

CASES = "further.txt"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("family", lists.families(CASES))
def test_cpu(family, dialect, tmp_path):
    model = Model(lists.family_folder(CASES, family, export), dialect)
    program = compile_model(model, "cpu", tmp_path)
    lists.assert_family_close(CASES, family, model, program.run(model.input))
    lists.assert_family_close(CASES, family, model, model.feed(partial(stock.run, program.path)))
