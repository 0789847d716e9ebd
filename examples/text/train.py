"""Trains a small language model to go on counting in words, and exports its two methods."""

import argparse
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

ALPHABET = " ,abcdefghijklmnopqrstuvwxyz"
WIDTH, HEADS, LAYERS, CONTEXT, CHUNK = 32, 2, 2, 96, 8
ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
SMALL = f"{ONES} fifteen sixteen seventeen eighteen nineteen".split()
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]


def counting(start: int, length: int) -> Tensor:
    """The tokens of "forty nine, fifty, fifty one, ...", which starts again after 99."""
    numbers = [(start + i) % 100 for i in range(length)]
    words = [
        SMALL[n] if n < 20 else TENS[n // 10 - 2] + (f" {SMALL[n % 10]}" if n % 10 else "")
        for n in numbers
    ]
    return torch.tensor([ALPHABET.index(c) for c in ", ".join(words)[:length]], dtype=torch.int32)


class Block(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.SiLU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(1, CONTEXT, WIDTH))

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        normed = self.first_norm(x)
        q, k, v = self.query(normed), self.key(normed), self.value(normed)
        if not self.training:
            self.keys[:, positions], self.values[:, positions] = k, v
            k, v = self.keys, self.values
        q, k, v = (each.unflatten(-1, (HEADS, -1)).transpose(1, 2) for each in (q, k, v))
        visible = torch.arange(CONTEXT, dtype=torch.int32) <= positions[:, None]
        seen = nn.functional.scaled_dot_product_attention(q, k, v, visible)
        x = x + self.mix(seen.transpose(1, 2).flatten(2))
        return x + self.feed(self.second_norm(x))


class Counter(nn.Module):
    """Takes some tokens and their positions, and scores the token after the last."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(len(ALPHABET), WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm, self.scores = nn.RMSNorm(WIDTH), nn.Linear(WIDTH, len(ALPHABET))
        waves = torch.arange(CONTEXT)[:, None] * 0.7 ** torch.arange(WIDTH // 2)
        self.places.weight.data = torch.cat([waves.sin(), waves.cos()], 1)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.places(positions)
        for block in self.blocks:
            x = block(x, positions)
        return self.scores(self.norm(x if self.training else x[:, -1]))


def train(steps: int) -> Counter:
    model = Counter()
    texts = torch.stack([counting(start, CONTEXT + 1) for start in range(100)])
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for step in range(steps):
        batch = texts[torch.randint(len(texts), (12,))]
        scores = model(batch[:, :-1], torch.arange(CONTEXT))
        loss = nn.functional.cross_entropy(scores.transpose(1, 2), batch[:, 1:].long())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    return model.eval()


def export(model: Counter, length: int, path: Path) -> None:
    example = counting(0, length)[None], torch.arange(length, dtype=torch.int32)
    torch.export.save(torch.export.export(model, example), path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            for folder in Path(__file__).resolve().parent, Path(torch.__file__).parent.parent:
                data = data.replace(f"{folder}/".encode(), b"")  # from the source lines
            archive.writestr(name, data)


def save_calls(folder: Path) -> None:
    """Files of one name make one sequence: a prompt in chunks, and then a token at a time."""
    positions, prompt = np.arange(CONTEXT, dtype=np.int32), 3 * CHUNK
    for start in range(3, 100, 12):
        tokens = counting(start, CONTEXT).numpy()
        for method, part, length in (
            ("prefill", slice(prompt), CHUNK),
            ("decode", slice(prompt, None), 1),
        ):
            (folder / method).mkdir(parents=True, exist_ok=True)
            np.savez_compressed(
                folder / method / f"{start:02}.npz",
                tokens=tokens[part].reshape(-1, 1, length),
                positions=positions[part].reshape(-1, length),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    folder = Path(__file__).parent
    torch.manual_seed(0)
    model = train(parser.parse_args().steps)
    export(model, CHUNK, folder / "prefill.pt2")
    export(model, 1, folder / "decode.pt2")
    save_calls(folder / "calibration")


if __name__ == "__main__":
    main()
