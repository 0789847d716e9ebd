"""ExecuTorch's Arm flow with its defaults, which Wick is measured against."""

import csv
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

# The systems that ExecuTorch and Wick both default to.
SYSTEMS = {
    "u55": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u65": ("Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    "u85": ("Ethos_U85_SYS_DRAM_Mid", "Sram_Only"),
}


def vela_flags(target):
    system, memory = SYSTEMS[target.split("-")[1]]
    return [
        f"--accelerator-config={target}",
        "--config=Arm/vela.ini",
        f"--system-config={system}",
        f"--memory-mode={memory}",
    ]


def read_vela_summary(folder):
    """Estimated cycles and bytes of SRAM, from the summary that Vela left in `folder`."""
    (path,) = Path(folder).glob("*_summary_*.csv")
    (row,) = csv.DictReader(path.read_text().splitlines())
    return round(float(row["cycles_total"])), round(float(row["sram_memory_used"]) * 1024)


@dataclass
class Lowered:
    quantized: object  # the quantized module, which PyTorch can run
    edge: object  # its EdgeProgramManager
    cycles: int  # summed over the partitions
    sram_bytes: int  # of the largest partition

    def cpu_nodes(self):
        """The operators left outside delegates, quantize and dequantize aside."""
        from executorch.exir.dialects.edge._ops import EdgeOpOverload

        graphs = [
            each.graph
            for each in self.edge.exported_program().graph_module.modules()
            if hasattr(each, "graph")
        ]
        return [
            node
            for graph in graphs
            for node in graph.nodes
            if isinstance(node.target, EdgeOpOverload) and "quantize_per" not in node.name
        ]


def lower(program, calibration, target, quant="a8w8"):
    """Quantizes an ExportedProgram on a list of calls, and delegates it to an Ethos-U."""
    import torch
    from ethosu.vela import vela
    from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
    from executorch.backends.arm.quantizer import (
        EthosUQuantizer,
        get_symmetric_a16w8_quantization_config,
        get_symmetric_quantization_config,
    )
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    __import__("executorch.kernels.quantized")
    specification = EthosUCompileSpec(target, *SYSTEMS[target.split("-")[1]])
    quantizer = EthosUQuantizer(specification)
    wide = quant == "a16w8"
    quantizer.set_global(
        get_symmetric_a16w8_quantization_config() if wide else get_symmetric_quantization_config()
    )
    prepared = prepare_pt2e(program.module(check_guards=False), quantizer)
    with torch.no_grad():
        for call in calibration:
            prepared(*call)
    quantized = convert_pt2e(prepared)

    summaries, run_vela = [], vela.main

    def run_and_record(arguments):
        status = run_vela(arguments)
        (option,) = (word for word in arguments if word.startswith("--output-dir="))
        summaries.append(read_vela_summary(option.partition("=")[2]))
        return status

    with mock.patch.object(vela, "main", run_and_record):
        edge = to_edge_transform_and_lower(
            torch.export.export(quantized, calibration[0]),
            partitioner=[EthosUPartitioner(specification)],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
    cycles, sram = zip((0, 0), *summaries, strict=True)
    return Lowered(quantized, edge, sum(cycles), max(sram))
