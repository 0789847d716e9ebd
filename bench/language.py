"""Measures trained language and speech models on an Ethos-U85-256, against PyTorch in float."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import wick
from harness import cli
from harness.docs import markdown_table, replace_section
from harness.paths import ROOT
from language_models import speech, text

PAGE = ROOT / "docs" / "reference" / "benchmarks.md"
LANGUAGE_MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M", "distilgpt2": "distilbert/distilgpt2"}
MODELS = [*LANGUAGE_MODELS, "whisper"]
SCHEMES = {"default": (), "a8w4": ("--quant", "a8w4")}
COSTS = ["Flash, MB", "NPU, M cycles", "Widened"]
HEADINGS = {
    "language": ["Model", "`--quant`", "Perplexity, Wick / float", "Change", *COSTS],
    "speech": ["Model", "Float's transcript", "Float's token, given those before", *COSTS],
}

Row = list[str]


def compile_into(folder: Path, threads: int, *arguments: Any) -> cli.Program:
    program, report = folder / "model.pte", folder / "report.json"
    options = ("--target", cli.U85, "--threads", threads, "-o", program, "--report", report)
    process = cli.wick("compile", *arguments, *options)
    print(process.stdout, process.stderr, sep="", file=sys.stderr)
    return cli.Program(program, json.loads(report.read_text()), process.stderr)


def costs_of(program: cli.Program) -> Row:
    report = program.report
    cycles = [
        f"{method['name']} {method['npu']['cycles'] / 1e6:,.1f}"
        for method in report.get("methods") or ()
    ]
    widening = report["accuracy"]["widening"]
    return [
        f"{program.path.stat().st_size / 1e6:.1f}",
        ", ".join(cycles) or f"{report['npu']['cycles'] / 1e6:,.1f}",
        f"{widening:.2f}" if widening else "-",
    ]


def language_row(name: str, scheme: str, folder: Path, threads: int) -> Row:
    model = text.language_model(LANGUAGE_MODELS[name])
    options = ("--calibration", model.calibration, *SCHEMES[scheme])
    program = compile_into(folder, threads, model.path, *options)
    score = wick.load(program.path, threads=threads)
    with np.load(model.input) as data:
        ours = np.exp(np.mean([text.losses(score(ids), ids) for ids in data["ids"]]))
    exact = np.exp(model.expected[0].mean())
    change = f"{ours / exact - 1:+.1%}"
    return [name, scheme, f"{ours:.2f} / {exact:.2f}", change, *costs_of(program)]


def speech_row(folder: Path, threads: int) -> Row:
    source, methods, words = speech.whisper_tiny(), ("encode", "decode"), speech.tokenizer()
    arguments = [source / f"{method}.pt2" for method in methods]
    data = [f"--calibration={method}={source / 'calibration' / method}" for method in methods]
    program = compile_into(folder, threads, *arguments, *data)
    encode, decode = map(wick.load(program.path, threads=threads).method, methods)
    transcripts, tokens = [], []
    for number, expected in enumerate(json.loads((source / "transcripts.json").read_text())):
        with np.load(source / f"test/encode/{number}.npz") as heard:
            encode(heard["mels"])
        ours = speech.transcribe(decode, words)
        print(words.decode(ours, skip_special_tokens=True), file=sys.stderr)
        transcripts.append(ours == expected)
        with np.load(source / f"test/decode/{number}.npz") as fed:
            best = [decode(*call).argmax() for call in zip(*fed.values(), strict=True)]
        tokens += list(np.equal(best, expected[1:]))[len(speech.PROMPT) - 1 :]
    counts = [f"{sum(same)} of {len(same)}" for same in (transcripts, tokens)]
    return ["whisper-tiny", *counts, *costs_of(program)]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=MODELS)
    add("--schemes", nargs="+", choices=SCHEMES, default=[*SCHEMES], help="for language models")
    add("--threads", type=int, default=2, help="for Wick; default: 2")
    add("--write", action="store_true", help=f"put the tables into {PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    if options.write and (options.models != MODELS or options.schemes != [*SCHEMES]):
        parser.error("--write takes whole tables, so it goes with neither --models nor --schemes")
    return options


def main() -> None:
    options = parse_options()
    cli.TIMEOUT_SECONDS = 3600
    tables: dict[str, list[Row]] = {}
    for name in options.models:
        for scheme in options.schemes if name in LANGUAGE_MODELS else [None]:
            with tempfile.TemporaryDirectory() as folder:
                if scheme:
                    row = language_row(name, scheme, Path(folder), options.threads)
                else:
                    row = speech_row(Path(folder), options.threads)
            print(*row, sep=" | ", file=sys.stderr)
            tables.setdefault("language" if scheme else "speech", []).append(row)
    for section, rows in tables.items():
        table = markdown_table(HEADINGS[section], rows)
        print(table, end="\n\n")
        if options.write:
            replace_section(PAGE, section, table)


if __name__ == "__main__":
    main()
