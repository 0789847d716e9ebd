"""Trains a small classifier of handwritten digits and exports it, with its data, for Wick."""

import argparse
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

EPOCHS = 20
BATCH_SIZE = 32
CALIBRATION_SAMPLES = 128
TEST_SAMPLES = 360


class Digits(nn.Module):
    """From an 8x8 image, with pixels from 0 to 1, to a score for each digit."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Conv2d(8, 16, 3, padding=1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )
        self.classifier = nn.Linear(16 * 4 * 4, 10)

    def forward(self, image: Tensor) -> Tensor:
        features = self.features(image)
        return self.classifier(features.flatten(1))


def train(images: Tensor, labels: Tensor) -> Digits:
    model = Digits()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    return model.eval()


def export(model: Digits, example: Tensor, path: Path) -> None:
    program = torch.export.export(model, (example,))
    # Source lines are saved with absolute paths, which mean nothing on another machine.
    for node in program.graph.nodes:
        if trace := node.meta.get("stack_trace"):
            for folder in (Path(__file__).parent, Path(torch.__file__).parents[1]):
                trace = trace.replace(f"{folder}/", "")
            node.meta["stack_trace"] = trace
    torch.export.save(program, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    folder = parser.parse_args().output

    torch.manual_seed(0)
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=TEST_SAMPLES, stratify=digits.target, random_state=0
    )
    model = train(torch.from_numpy(train_images), torch.from_numpy(train_labels))
    with torch.no_grad():
        scores = model(torch.from_numpy(test_images)).numpy()
    print(f"float top-1: {np.mean(scores.argmax(1) == test_labels):.2%}")

    # The model takes one image at a time; the extra leading axis counts the calls.
    export(model, torch.tensor(train_images[:1]), folder / "model.pt2")
    np.savez_compressed(folder / "calibration.npz", image=train_images[:CALIBRATION_SAMPLES, None])
    np.savez_compressed(folder / "test.npz", image=test_images[:, None])
    np.savez_compressed(folder / "expected.npz", output_0=scores[:, None])
    np.save(folder / "labels.npy", test_labels)


if __name__ == "__main__":
    main()
