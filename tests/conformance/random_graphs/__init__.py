"""Seeded random models, written as Python source. A model's folder keeps it as model.py."""

from pathlib import Path

from harness.model import Model, cached_folder, export, import_file

CALLS = 6


def random_model(kind, seed, dialect):
    """`kind` is "layers", a graph of operators, or "writes", one of views and in-place writes."""

    def fill(folder):
        from random_graphs import layers, writes

        writer = {"layers": layers.LayerWriter, "writes": writes.WriteWriter}[kind](seed)
        (folder / "model.py").write_text(writer.source())
        module = import_file(folder / "model.py").Random().eval()
        module.load_state_dict(writer.members)
        export(module, writer.calls[:CALLS], folder, writer.calls, dialects=(dialect,))

    sources = [(Path(__file__).parent / f"{name}.py").read_text() for name in ("writer", kind)]
    return Model(cached_folder(f"random/{kind}-{seed}-{dialect}", sources, fill), dialect)
