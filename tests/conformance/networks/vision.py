"""Image networks that torchvision and timm do not have."""

import torch
import torch.nn.functional as F
from torch import nn


def unit(inputs, outputs, kernel=1, stride=1, activation=nn.SiLU):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation(inplace=True))


class CrossStage(nn.Module):
    """Half the channels pass through a chain of blocks, and every step is kept."""

    def __init__(self, inputs, outputs, depth=1, residual=False):
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.enter = unit(inputs, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(depth)
        )
        self.leave = unit((2 + depth) * half, outputs)

    def forward(self, x):
        parts = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]) if self.residual else block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.enter, self.leave = unit(channels, channels // 2), unit(2 * channels, channels)

    def forward(self, x):
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(F.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


class DecodeHead(nn.Module):
    """One output: four rows of boxes, in pixels, above a row of scores for each class."""

    BINS, CLASSES, STRIDES = 16, 80, (8, 16, 32)

    def __init__(self, side, widths):
        super().__init__()
        self.sides = nn.ModuleList(self._branch(width, 4 * self.BINS) for width in widths)
        self.classes = nn.ModuleList(self._branch(width, self.CLASSES) for width in widths)
        self.expectation = nn.Conv2d(self.BINS, 1, 1, bias=False).requires_grad_(False)
        self.expectation.weight.copy_(torch.arange(self.BINS).view(1, -1, 1, 1))
        cells = [
            (column + 0.5, row + 0.5, stride)
            for stride in self.STRIDES
            for row in range(side // stride)
            for column in range(side // stride)
        ]
        self.anchors, self.strides = torch.tensor(cells).T.split(2)

    @staticmethod
    def _branch(inputs, width):
        return nn.Sequential(
            unit(inputs, width, 3), unit(width, width, 3), nn.Conv2d(width, width, 1)
        )

    def forward(self, levels):
        maps = [
            torch.cat([sides(level), classes(level)], 1).flatten(2)
            for level, sides, classes in zip(levels, self.sides, self.classes, strict=True)
        ]
        bins, logits = torch.cat(maps, 2).split([4 * self.BINS, self.CLASSES], 1)
        shares = bins.unflatten(1, (4, self.BINS)).transpose(1, 2).softmax(1)
        before, after = self.expectation(shares).squeeze(1).chunk(2, 1)
        first, last = self.anchors - before, self.anchors + after
        boxes = torch.cat([(first + last) / 2, last - first], 1) * self.strides
        return torch.cat([boxes, logits.sigmoid()], 1)


class Detector(nn.Module):
    """A detector of YOLOv8n's shape."""

    def __init__(self, side):
        super().__init__()

        def stage(width, depth):
            return nn.Sequential(
                unit(width // 2, width, 3, 2), CrossStage(width, width, depth, True)
            )

        self.to_8 = nn.Sequential(unit(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.to_16 = stage(128, 2)
        self.to_32 = nn.Sequential(stage(256, 1), PoolPyramid(256))
        self.up = nn.Upsample(scale_factor=2)
        self.merge_16, self.merge_8 = CrossStage(384, 128), CrossStage(192, 64)
        self.down_16, self.remerge_16 = unit(64, 64, 3, 2), CrossStage(192, 128)
        self.down_32, self.remerge_32 = unit(128, 128, 3, 2), CrossStage(384, 256)
        self.head = DecodeHead(side, (64, 128, 256))

    def forward(self, x):
        fine = self.to_8(x)
        middle = self.to_16(fine)
        coarse = self.to_32(middle)
        middle = self.merge_16(torch.cat([self.up(coarse), middle], 1))
        fine = self.merge_8(torch.cat([self.up(middle), fine], 1))
        middle = self.remerge_16(torch.cat([self.down_16(fine), middle], 1))
        coarse = self.remerge_32(torch.cat([self.down_32(middle), coarse], 1))
        return self.head([fine, middle, coarse])


class UNet(nn.Module):
    def __init__(self, widths=(8, 16, 32, 64), classes=3):
        super().__init__()

        def block(inputs, outputs):
            return nn.Sequential(
                unit(inputs, outputs, 3, activation=nn.ReLU),
                unit(outputs, outputs, 3, activation=nn.ReLU),
            )

        steps = list(zip(widths, widths[1:], strict=False))
        self.enter = block(3, widths[0])
        self.down = nn.ModuleList(block(narrow, wide) for narrow, wide in steps)
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in steps)
        self.merge = nn.ModuleList(block(wide, narrow) for narrow, wide in steps)
        self.leave = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x):
        x, skips = self.enter(x), []
        for down in self.down:
            skips.append(x)
            x = down(F.max_pool2d(x, 2))
        for level in reversed(range(len(skips))):
            x = self.merge[level](torch.cat([skips[level], self.up[level](x)], 1))
        return self.leave(x)


class ImageEncoder(nn.Module):
    """DINOv2's class token, with its position embeddings resized once and not on each call."""

    def __init__(self, vit, side):
        super().__init__()
        self.vit = vit
        tokens = torch.empty(1, 1 + (side // vit.config.patch_size) ** 2, vit.config.hidden_size)
        positions = vit.embeddings.interpolate_pos_encoding(tokens, side, side)
        vit.embeddings.position_embeddings = nn.Parameter(positions.detach().contiguous())

    def forward(self, image):
        return self.vit(image).pooler_output
