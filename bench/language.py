"""Measures trained language and speech models on an Ethos-U85-256, against PyTorch in float."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import cli
from harness.docs import markdown_table, replace_section
from harness.paths import ROOT
from language_models import text

PAGE = ROOT / "docs" / "reference" / "benchmarks.md"
LANGUAGE_MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M", "distilgpt2": "distilbert/distilgpt2"}
SCHEMES = {"default": (), "a8w4": ("--quant", "a8w4")}
COST_HEADINGS = ["Flash, MB", "NPU, M cycles", "Widened", "Compile, s"]

Row = list[str]


def timed_compile(compile_it: Callable[[], cli.Program]) -> tuple[cli.Program, Row]:
    """The program, and its cells under COST_HEADINGS."""
    start = time.monotonic()
    program = compile_it()
    widening = program.report["accuracy"]["widening"]
    return program, [
        f"{program.path.stat().st_size / 1e6:.1f}",
        f"{program.report['npu']['cycles'] / 1e6:,.0f}",
        f"{widening:.2f}" if widening else "-",
        f"{time.monotonic() - start:.0f}",
    ]


def perplexity_row(name: str, scheme: str, folder: Path, threads: tuple[str, ...]) -> Row:
    model = text.language_model(LANGUAGE_MODELS[name])
    options = (*SCHEMES[scheme], *threads)
    program, costs = timed_compile(lambda: cli.compile_model(model, cli.U85, folder, *options))
    (scores,) = program.run(model.input, *threads)
    with np.load(model.input) as data:
        ours = np.exp(np.mean(list(map(text.losses, scores, data["ids"]))))
    exact = np.exp(model.expected[0].mean())
    return [name, scheme, f"{ours:.2f} / {exact:.2f}", f"{ours / exact - 1:+.1%}", *costs]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=[*LANGUAGE_MODELS], help="default: all")
    add("--schemes", nargs="+", choices=SCHEMES, help="of the language models; default: all")
    add("--threads", help="for wick; default: one for each processor")
    add("--write", action="store_true", help=f"put the tables into {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    if options.write and (options.models or options.schemes):
        parser.error("--write takes whole tables, so it goes with neither --models nor --schemes")
    return options


def main() -> None:
    options = parse_options()
    threads = ("--threads", options.threads) if options.threads else ()
    cli.TIMEOUT_SECONDS = 3600
    rows = []
    for name in options.models or LANGUAGE_MODELS:
        for scheme in options.schemes or SCHEMES:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(perplexity_row(name, scheme, Path(folder), threads))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    table = markdown_table(["Model", "`--quant`", "Perplexity", "Change", *COST_HEADINGS], rows)
    print(table)
    if options.write:
        replace_section(PAGE, "language", table)


if __name__ == "__main__":
    main()
