"""The tables of docs/reference/benchmarks.md. Each is empty if its flows were not measured."""

from collections.abc import Iterator
from statistics import geometric_mean, mean

from cost import Cost
from flows import HARD_MODELS, SHARED_MODELS, Figures, Subject
from harness.docs import markdown_table

# By model and target, then by flow.
Results = dict[tuple[str, str], dict[str, Figures]]


def number(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:,.{digits}f}"


def thousands(value: int | None) -> str:
    return number(None if value is None else value / 1000)


def cells(figures: Figures) -> dict[str, str]:
    values = {
        "NPU, k cycles": thousands(figures.npu_cycles),
        "CPU, k cycles": thousands(figures.cpu_cycles),
        "Vela's estimate": thousands(figures.vela_cycles),
        "SRAM, KiB": number(figures.sram_bytes / 1024, 0),
        "CPU operators": str(figures.cpu_ops),
        "SQNR, dB": number(figures.sqnr),
        "Top-1, %": number(figures.top1),
        "Cosine": number(figures.cosine, 4),
    }
    return dict.fromkeys(values, "failed") if figures.error else values


def pairs(results: Results, ours: str, theirs: str) -> Iterator[tuple[str, str, Figures, Figures]]:
    for (name, target), flows in results.items():
        if ours in flows and theirs in flows:
            yield name, target.removeprefix("ethos-").upper(), flows[ours], flows[theirs]


def side_by_side(ours: Figures, theirs: Figures, columns: list[str]) -> list[str]:
    return [f"{cells(ours)[column]} / {cells(theirs)[column]}" for column in columns]


def ratio_of(ours: int | None, theirs: int | None) -> float | None:
    return ours / theirs if ours and theirs else None


def describe_ratios(ratios: list[float], of_what: str) -> str:
    return (
        f"over {len(ratios)} {of_what}, the geometric mean is "
        f"{geometric_mean(ratios):.2f} and the largest is {max(ratios):.2f}."
    )


def cycles_table(
    results: Results, ours: str, theirs: str, ratios: dict[str, tuple[str, str]], columns: list[str]
) -> str:
    """Each of `ratios` names a flow of Wick's, and the field to divide by the peer's."""
    rows = []
    found: dict[str, list[float]] = {heading: [] for heading in ratios}
    for (name, target), flows in results.items():
        if ours not in flows or theirs not in flows:
            continue
        row = [name, target.removeprefix("ethos-").upper()]
        for heading, (flow, field) in ratios.items():
            ratio = ratio_of(getattr(flows[flow], field), getattr(flows[theirs], field))
            found[heading] += [ratio] if ratio else []
            row.append(number(ratio, 2))
        rows.append(row + side_by_side(flows[ours], flows[theirs], columns))
    if not rows:
        return ""
    means = [f"- {what}: {describe_ratios(found[what], 'rows')}" for what in found if found[what]]
    table = markdown_table(["Model", "NPU", *ratios, *columns], rows)
    return "\n".join([table, "", *means]).rstrip()


def accuracy_table(results: Results, subjects: dict[str, Subject]) -> str:
    columns, rows, gains = ["SQNR, dB", "Top-1, %"], [], []
    for name, target, first, second in pairs(results, "wick", "executorch"):
        if name in SHARED_MODELS and first.sqnr is not None and second.sqnr is not None:
            gains.append(first.sqnr - second.sqnr)
            exact = number(subjects[name].top1(subjects[name].model.expected))
            rows.append([name, target, f"{gains[-1]:+.1f}", *side_by_side(first, second, columns)])
            rows[-1].append(exact)
    if not rows:
        return ""
    table = markdown_table(["Model", "NPU", "Gain, dB", *columns, "Float top-1, %"], rows)
    return f"{table}\n\nThe mean gain is {mean(gains):+.1f} dB."


def hard_table(results: Results) -> str:
    columns = ["Cosine", "SQNR, dB", "NPU, k cycles", "CPU, k cycles", "CPU operators"]
    rows = [
        [name, target.removeprefix("ethos-").upper(), flow, *map(cells(figures).get, columns)]
        for (name, target), flows in results.items()
        for flow, figures in flows.items()
        if name in HARD_MODELS
    ]
    return markdown_table(["Model", "NPU", "Flow", *columns], rows) if rows else ""


def cost_table(costs: dict[str, tuple[Cost, Cost]]) -> str:
    rows = [
        [
            name,
            f"{ours.seconds:.2f} / {theirs.seconds:.1f}",
            f"{theirs.seconds / ours.seconds:.1f}",
            f"{ours.peak_bytes >> 20} / {theirs.peak_bytes >> 20}",
            f"{ours.peak_bytes / theirs.peak_bytes:.2f}",
        ]
        for name, (ours, theirs) in costs.items()
    ]
    headings = ["Model", "Seconds", "Times faster", "Peak memory, MiB", "Memory ratio"]
    return markdown_table(headings, rows) if rows else ""


def all_tables(
    results: Results, subjects: dict[str, Subject], costs: dict[str, tuple[Cost, Cost]]
) -> dict[str, str]:
    times = ["NPU, k cycles", "CPU, k cycles", "Vela's estimate"]
    columns = [*times, "SRAM, KiB", "CPU operators", "SQNR, dB"]
    by_default = {"Total ratio": ("wick", "cycles"), "NPU ratio": ("wick", "npu_cycles")}
    by_options = {
        "NPU ratio": ("wick tuned", "npu_cycles"),
        "Without `--min-sqnr`": ("wick int8", "npu_cycles"),
    }
    return {
        "executorch": cycles_table(results, "wick", "executorch", by_default, columns),
        "tflite": cycles_table(results, "wick tuned", "tflite", by_options, [*columns, "Top-1, %"]),
        "accuracy": accuracy_table(results, subjects),
        "hard": hard_table(results),
        "cost": cost_table(costs),
    }
