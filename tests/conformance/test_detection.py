"""torchvision's operators on boxes, and results whose length depends on the data."""

import numpy as np
import pytest
import torch
from harness import checks
from harness.cli import U55, compile_model, wick
from harness.metrics import assert_close
from harness.model import Model, export
from torchvision import ops

BOXES = 24


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, a, b):
        return self.function(a, b)


def boxes_within(size, count):
    corners = torch.rand(count, 2, 2) * size
    return torch.cat([corners.amin(1), corners.amax(1)], 1)


def detections(function, folder):
    """The model, and for each of its calls what PyTorch returns."""
    torch.manual_seed(0)
    # Scores of few values, so that some tie.
    calls = [(boxes_within(50, BOXES), torch.randint(9, (BOXES,)) / 9) for _ in range(6)]
    model = Model(folder)
    torch.export.save(torch.export.export(Function(function), calls[0]), model.path)
    np.savez(model.input, a=np.stack([a for a, _ in calls]), b=np.stack([b for _, b in calls]))
    return model, [function(*call) for call in calls]


@pytest.mark.parametrize("limit", (None, 12))
def test_nms_gives_padded_results_and_a_count(limit, tmp_path):
    def best(boxes, scores):
        kept = ops.nms(boxes, scores, 0.2)[:limit]
        return kept, torch.cat([boxes[kept] * 2, scores[kept, None]], 1)

    model, expected = detections(best, tmp_path)
    program = compile_model(model, "cpu", tmp_path)
    assert f"padded to {limit or BOXES} rows" in program.stderr
    results = zip(expected, *program.run(model.input), strict=True)
    for (kept, rows), padded_kept, padded_rows, (count,) in results:
        assert padded_kept.tolist() == kept.tolist() + [-1] * ((limit or BOXES) - count)
        assert_close([rows.numpy()], [padded_rows[:count]], "the rows that count")


def confident(boxes, scores):
    boxes, scores = boxes[scores > 0.4], scores[scores > 0.4]
    return boxes[ops.nms(boxes, scores, 0.2)[:8]]


def greedy_ctc(boxes, _):
    letters = boxes.argmax(1).unique_consecutive()
    return letters[letters != 0]


SELECTIONS = {
    "threshold, then nms": confident,
    "greedy CTC": greedy_ctc,
    "nonzero": lambda boxes, _: (boxes > 30).nonzero(),
    "where": lambda boxes, _: torch.stack(torch.where(boxes.view(2, -1, 4) > 30), 1),
    "masked_select": lambda boxes, scores: boxes.masked_select(scores[:, None] > 0.5),
    "none": lambda boxes, scores: boxes[scores > 2],
    "from the end": lambda boxes, scores: boxes[scores > 0.4][torch.where(scores > 0.8)[0] * 0 - 1],
    "unique": lambda _, scores: torch.stack(scores.unique(return_counts=True), 1),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_selections_give_padded_results_and_a_count(name, tmp_path):
    model, expected = detections(SELECTIONS[name], tmp_path)
    program = compile_model(model, "cpu", tmp_path)
    for rows, padded, (count,) in zip(expected, *program.run(model.input), strict=True):
        np.testing.assert_array_equal(padded[:count], rows.numpy())


@pytest.mark.parametrize(
    "step",
    (lambda rows: rows.sum(0), lambda rows: rows.flip(0), lambda rows: rows[-2:]),
    ids=("sum", "flip", "tail"),
)
def test_padding_is_never_taken_for_data(step, tmp_path):
    model, _ = detections(lambda boxes, scores: step(boxes[ops.nms(boxes, scores, 0.2)]), tmp_path)
    process = wick("compile", model.path, "--target", "cpu", "-o", tmp_path / "m.pte", status=1)
    assert "a result whose length depends on the data" in process.stderr


def test_deformable_convolution(tmp_path):
    torch.manual_seed(0)
    weight, bias = torch.randn(6, 2, 3, 2), torch.randn(6)

    def deform(image, steering):
        offset, mask = steering.split([24, 12], 1)
        return ops.deform_conv2d(image, offset, weight, bias, (2, 1), (1, 0), (1, 2), mask)

    calls = [(torch.randn(2, 4, 7, 6), torch.randn(2, 36, 4, 4)) for _ in range(16)]
    model = export(Function(deform), calls[:4], tmp_path, calls, ("default",))["default"]
    checks.check_cpu(model, tmp_path)
    checks.check_target(model, U55, tmp_path)


def test_pooling_regions(tmp_path):
    def regions(image, boxes):
        forms = (-1, False), (-1, True), (2, True)
        aligned = [ops.roi_align(image, boxes, (3, 2), 0.5, *form) for form in forms]
        return [*aligned, ops.roi_pool(image, boxes, (3, 2), 0.5)]

    torch.manual_seed(0)
    calls = []
    for _ in range(16):
        # Small boxes, boxes past the edge, and boxes many times the image's size.
        boxes = torch.cat([boxes_within(16, 3), boxes_within(40, 2) - 8, boxes_within(200, 2) - 90])
        calls.append((torch.rand(2, 3, 7, 9), torch.cat([torch.randint(2, (7, 1)), boxes], 1)))
    model = export(Function(regions), calls[:4], tmp_path, calls, ("default",))["default"]
    checks.check_cpu(model, tmp_path)
    checks.check_target(model, U55, tmp_path)
