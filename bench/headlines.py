"""Writes the README's figures from the tables of docs/reference/benchmarks.md."""

import re
import textwrap
from statistics import median

from harness.docs import markdown_table, read_section, read_table, replace_section
from harness.paths import ROOT

PAGE = ROOT / "docs/reference/benchmarks.md"


def table(section: str) -> list[dict[str, str]]:
    return read_table(read_section(PAGE, section))


def quoted(section: str, pattern: str) -> list[str]:
    return re.findall(pattern, read_section(PAGE, section))


def total_cycles(row: dict[str, str]) -> str:
    pairs = (row[f"{unit}, k cycles"].replace(",", "").split(" / ") for unit in ("NPU", "CPU"))
    return " / ".join(
        f"{float(npu) + float(cpu):,.0f}" if npu[0].isdigit() else npu
        for npu, cpu in zip(*pairs, strict=True)
    )


def beside_executorch() -> list[str]:
    rows = table("held-out")
    mean, middle = quoted("held-out", r"(?:mean gain is|median) \+(\d+\.\d) dB")
    gains = [float(row["Gain, dB"]) for row in rows]
    cycles, sram = quoted("held-out", r"geometric mean is (\d\.\d+)")
    slowest, largest = quoted("held-out", r"largest is (\d\.\d+)")
    count, _ = quoted("held-out", r"ratio: over (\d+) models")
    totals = (row["Total ratio"] for row in rows if row["Model"] != "mobilenet_v2")
    usual = median(float(total) for total in totals if total != "-")
    seconds = [float(row["Compile, s"]) for row in rows]
    return [
        f"Outputs are **{mean} dB nearer to float** in the mean, and {middle} dB in the median. "
        f"Wick is ahead on {sum(gain > 0 for gain in gains)} of the {len(rows)}, and its worst is "
        f"{min(gains):+.1f} dB.",
        f"Programs take **{usual:.2f} of the cycles** in the median, {cycles} in geometric mean "
        f"and {slowest} at worst. They take {sram} of the SRAM in geometric mean, and {largest} at "
        f"worst. That is over the {count} that ExecuTorch compiled, apart from mobilenet_v2, on "
        "whose architecture Wick's speed was tuned.",
        f"A compile on one thread, with 100 samples and a report, takes {median(seconds):.0f} s in "
        f"the median, and {max(seconds):.0f} s at most.",
    ]


def other_figures() -> list[str]:
    default, narrow = (row["Change"] for row in table("language") if row["Model"] == "distilgpt2")
    m55, _, m4 = quoted("cortex-m", r"(\d\.\d+) with all channels")
    loader, prechecked = (int(row["Flash"].replace(",", "")) / 1024 for row in table("footprint"))
    return [
        f"On a U85, the perplexity of distilgpt2, which is held out too, changes by {default}, and "
        f"by {narrow} with 4-bit weights.",
        f"Without an NPU, MLPerf Tiny takes {float(m55):.1f} times fewer instructions than with "
        f"CMSIS-NN on a Cortex-M55, and {float(m4):.1f} times on an M4. The kernels "
        "were tuned on it.",
        f"For a model that is all on the NPU, the runtime takes {loader:.1f} KiB of flash, or "
        f"{prechecked:.1f} KiB with its checks made on the PC.",
    ]


def headlines() -> str:
    rows = [
        [row["Model"], row["SQNR, dB"], total_cycles(row), row["SRAM, KiB"]]
        for row in table("held-out")
    ]
    headings = ["Model", "Output SQNR, dB", "NPU + CPU, k cycles", "SRAM, KiB"]
    items = (
        textwrap.fill(item, 130, initial_indent="- ", subsequent_indent="  ")
        for item in beside_executorch() + other_figures()
    )
    return "\n".join([markdown_table(headings, rows), "", *items])


if __name__ == "__main__":
    replace_section(ROOT / "README.md", "headlines", headlines())
