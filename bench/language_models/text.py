"""Causal language models, on the prose of the Jargon File, which is in the public domain."""

import gzip
import re
from pathlib import Path

import numpy as np
import torch
from harness.model import Model, cached_folder
from third_party.sources import DOWNLOADS
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

JARGON = Path("/usr/share/doc/jargon-text/jargon.txt.gz")
WINDOW = 128
# Of the text's windows. Wick was tuned on those from 200 to 208.
CALIBRATION, TEST = slice(0, 48), slice(400, 432)


class Scores(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(
            name, cache_dir=DOWNLOADS, dtype=torch.float32
        )

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(ids, use_cache=False).logits


def prose() -> str:
    """The long paragraphs, without the braces that mark cross-references."""
    paragraphs = re.split(r"\n\s*\n", gzip.decompress(JARGON.read_bytes()).decode())
    lines = (" ".join(paragraph.split()) for paragraph in paragraphs)
    return "\n\n".join(
        re.sub("[{}]", "", line)
        for line in lines
        if len(line) > 400 and sum(c.isalpha() or c == " " for c in line) > 0.94 * len(line)
    )


def windows(name: str) -> np.ndarray:
    tokenizer = AutoTokenizer.from_pretrained(name, cache_dir=DOWNLOADS)
    ids = np.array(tokenizer(prose(), verbose=False).input_ids, np.int32)
    return ids[: len(ids) // WINDOW * WINDOW].reshape(-1, 1, WINDOW)


def losses(scores: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """The cross-entropy of each token of a window, from the second on."""
    targets = torch.from_numpy(ids[0, 1:]).long()
    return nn.functional.cross_entropy(
        torch.from_numpy(scores[0, :-1]), targets, reduction="none"
    ).numpy()


def language_model(name: str) -> Model:
    """The export, cached. Its expected output is PyTorch's `losses` for the test windows."""

    def fill(folder: Path) -> None:
        model, module, ids = Model(folder), Scores(name).eval(), windows(name)
        torch.export.save(torch.export.export(module, (torch.tensor(ids[0]),)), model.path)
        np.savez(model.calibration, ids=ids[CALIBRATION])
        np.savez(model.input, ids=ids[TEST])
        with torch.no_grad():
            found = [losses(module(torch.tensor(each)).numpy(), each) for each in ids[TEST]]
        np.savez(folder / "expected.npz", output_0=np.stack(found))

    key = name, Path(__file__).read_text()
    return Model(cached_folder(f"bench/language/{name.split('/')[1]}", key, fill))
