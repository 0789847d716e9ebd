"""Trains a detector of discs and squares, and exports it with pictures to calibrate on."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn

HERE = Path(__file__).parent
SIZE, CELL = 48, 8
KINDS = ("disc", "square")
STEPS, BATCH_SIZE = 1200, 16

Shape = tuple[int, int, int, int]  # its kind, its centre's x and y, and its radius


def layer(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Detector(nn.Module):
    """For each cell, a score for each kind; and the centre's offset and the radius, in cells."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            layer(3, 8, 2), layer(8, 16, 2), layer(16, 24, 2), layer(24, 24, 1)
        )
        self.scores = nn.Conv2d(24, len(KINDS), 1)
        self.places = nn.Conv2d(24, 3, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(image)
        return self.scores(features).sigmoid(), self.places(features)


def draw(shapes: list[Shape], random: np.random.Generator) -> Image.Image:
    picture = Image.new("RGB", (SIZE, SIZE), tuple(random.integers(0, 90, 3)))
    pen = ImageDraw.Draw(picture)
    for kind, x, y, radius in shapes:
        box = x - radius, y - radius, x + radius, y + radius
        (pen.rectangle if kind else pen.ellipse)(box, tuple(random.integers(130, 256, 3)))
    return picture


def scene(random: np.random.Generator) -> list[Shape]:
    """Up to three shapes that do not touch."""
    shapes: list[Shape] = []
    for kind, x, y, radius in random.integers((0, 6, 6, 4), (2, SIZE - 6, SIZE - 6, 9), (3, 4)):
        if all(max(abs(x - u), abs(y - v)) > radius + r + 1 for _, u, v, r in shapes):
            shapes.append((kind, x, y, radius))
    return shapes


def loss_on_a_batch(model: Detector, random: np.random.Generator) -> Tensor:
    scenes = [scene(random) for _ in range(BATCH_SIZE)]
    images = torch.tensor(np.stack([draw(shapes, random) for shapes in scenes]))
    scores, places = model(images.permute(0, 3, 1, 2) / 255)
    wanted_scores, wanted_places = torch.zeros_like(scores), places.detach().clone()
    for i, shapes in enumerate(scenes):
        for kind, x, y, radius in shapes:
            wanted_scores[i, kind, y // CELL, x // CELL] = 1
            place = torch.tensor([x % CELL, y % CELL, radius]) / CELL
            wanted_places[i, :, y // CELL, x // CELL] = place
    misplaced = nn.functional.l1_loss(places, wanted_places)
    return nn.functional.binary_cross_entropy(scores, wanted_scores) + 2 * misplaced


def main() -> None:
    torch.manual_seed(0)
    random, model = np.random.default_rng(0), Detector()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        optimizer.zero_grad()
        torch.autograd.backward(loss_on_a_batch(model, random))
        optimizer.step()
        schedule.step()

    program = torch.export.export(model.eval(), (torch.zeros(1, 3, SIZE, SIZE),))
    for node in program.graph.nodes:  # source lines have absolute paths
        node.meta.pop("stack_trace", None)
    torch.export.save(program, HERE / "model.pt2")
    (HERE / "calibration").mkdir(exist_ok=True)
    for i in range(64):
        draw(scene(random), random).save(HERE / f"calibration/{i:02}.png", optimize=True)
    draw([(0, 12, 13, 7), (1, 35, 20, 5), (0, 21, 36, 5)], random).save(HERE / "scene.png")


if __name__ == "__main__":
    main()
