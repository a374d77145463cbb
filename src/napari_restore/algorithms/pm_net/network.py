"""The network: M-shaped subnets at halving scales, and the layer that fuses them.

Nothing pools over the whole image, and every resampling is by a fixed factor. So a pixel's result
depends only on its surroundings, and on its place in the grid of the coarsest layer.
"""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

STRIDE = 4  # input pixels per pixel of a subnet's finest map
_PYRAMID_WIDTH = 8
_INPUT_RANGE = (-1.0, 3.0)  # bounds the effect of hot pixels


class Layer(nn.Module):
    """A convolution and a batch norm, then a ReLU unless it is `linear`."""

    def __init__(
        self, inputs: int, outputs: int, side: int = 3, stride: int = 1, linear: bool = False
    ) -> None:
        super().__init__()
        # oneDNN corrupts memory in the gradient of a strided 1 × 1 convolution on several threads.
        self._skip = stride if side == 1 else 1
        self.conv = nn.Conv2d(inputs, outputs, side, stride // self._skip, side // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self._linear = linear

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.norm(self.conv(maps[..., :: self._skip, :: self._skip]))
        return result if self._linear else result.relu_()

    def fold(self) -> None:
        """Move the batch norm into the convolution, which ends training."""
        assert isinstance(self.norm, nn.BatchNorm2d)
        self.conv, self.norm = nn.utils.fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Block(nn.Module):
    """ResNet's basic block, with `extra` channels concatenated to the input of its first layer."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, extra: int = 0) -> None:
        super().__init__()
        self.first = Layer(inputs + extra, outputs, stride=stride)
        self.second = Layer(outputs, outputs, linear=True)
        self.shortcut = Layer(inputs, outputs, 1, stride, True) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor, *extra: Tensor) -> Tensor:
        result: Tensor = self.second(self.first(torch.cat([maps, *extra], 1) if extra else maps))
        return result.add_(self.shortcut(maps)).relu_()


class Subnet(nn.Module):
    """One M-shaped network. Its four stages work at 1/4, 1/8, 1/16 and 1/32 of the input's size.

    With a `width` of 64, the encoder has the shape of ResNet-18 on an image of half the size, up
    to the first block of its last stage. `detail` reads the finest blur from the full-size image.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        quarter, half = width // 4, width // 2
        self.detail = nn.Sequential(Layer(3, quarter, 5, 2), Layer(quarter, half, stride=2))
        self.stem = Layer(3, width, 7, 2)
        self.pyramid = nn.ModuleList(Layer(3, _PYRAMID_WIDTH) for _ in range(3))
        self.entries = nn.ModuleList(
            [
                Block(width, width, extra=half),
                Block(width, 2 * width, stride=2),
                Block(2 * width, 4 * width, stride=2),
            ]
        )
        self.merges = nn.ModuleList(
            Block(n * width, n * width, extra=_PYRAMID_WIDTH) for n in (1, 2, 4)
        )
        self.context = Block(4 * width, 4 * width, stride=2)

        encoded = (width + half, width, 2 * width, 4 * width)
        skipped = (quarter, half, 3 * quarter, width + half)
        decoded = (quarter, half, width, width + half, 4 * width)
        self.skips = nn.ModuleList(
            nn.Sequential(Layer(n, m), Layer(m, m)) for n, m in zip(encoded, skipped, strict=True)
        )
        self.decoders = nn.ModuleList(
            Layer(skipped[stage] + decoded[stage + 1], decoded[stage]) for stage in range(4)
        )
        self.heads = nn.ModuleList(nn.Conv2d(n, 1, 1) for n in decoded[:4])

    def forward(self, image: Tensor) -> list[Tensor]:
        """Return each stage's logits of blur, the finest first."""
        stages = self._encoded(image)
        maps, sides = self.context(stages[-1]), []
        for stage in reversed(range(4)):
            skip = self.skips[stage](stages[stage])
            maps = self.decoders[stage](torch.cat([skip, enlarged(maps, 2, skip, "nearest")], 1))
            sides.append(self.heads[stage](maps).float())
        return sides[::-1]

    def _encoded(self, image: Tensor) -> list[Tensor]:
        small = halved(image)
        stem, detail = self.stem(small), self.detail(image)
        stages = [torch.cat([stem, detail], 1)]
        inputs = [functional.max_pool2d(stem, 3, 2, 1), halved(detail)]
        small = functional.max_pool2d(small, 2, ceil_mode=True)
        for entry, level, merge in zip(self.entries, self.pyramid, self.merges, strict=True):
            small = functional.max_pool2d(small, 2, ceil_mode=True)
            stages.append(merge(entry(*inputs), level(small)))
            inputs = stages[-1:]
        return stages


class Network(nn.Module):
    """PM-Net, with a subnet for each of `widths`. Each sees the image at half the last one's size.

    Attributes
    ----------
    gain
        Multiplies the fused logits in `probability`. Training sets it on validation images.
    """

    gain: Tensor

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        self.subnets = nn.ModuleList(Subnet(width) for width in widths)
        self.fusion = nn.Conv2d(len(widths), 1, 1)
        nn.init.constant_(self.fusion.weight, 1 / len(widths))
        nn.init.zeros_(self.fusion.get_parameter("bias"))
        self.register_buffer("gain", torch.ones(()))

    @property
    def grid(self) -> int:
        """The step of the coarsest layer, in input pixels."""
        return 64 << (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        """How far from a pixel the input affects it."""
        return 7 * self.grid

    def on(self, device: torch.device) -> Self:
        """Move to a device, with the channels last in memory, as its convolutions prefer."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, list[list[Tensor]]]:
        """Return the fused logits and each subnet's sides, for ``(n, 1 or 3, y, x)`` images."""
        images = images.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        scales = [images.clamp(*_INPUT_RANGE).sub_(0.45).mul_(4)]  # as ImageNet's models expect
        for _ in self.widths[1:]:
            scales.append(halved(scales[-1]))
        sides = [subnet(scale) for subnet, scale in zip(self.subnets, scales, strict=True)]
        finest = [enlarged(maps[0], 2**n, sides[0][0]) for n, maps in enumerate(sides)]
        with torch.autocast(images.device.type, enabled=False):
            return self.fusion(torch.cat(finest, 1)), sides

    def probability(self, images: Tensor) -> Tensor:
        """Return the probability of blur at each pixel, as ``(n, 1, y, x)``."""
        return enlarged(self(images)[0].contiguous() * self.gain, STRIDE, images).sigmoid()


def halved(maps: Tensor) -> Tensor:
    """Return the means of 2×2 cells."""
    return functional.avg_pool2d(maps, 2, ceil_mode=True)


def enlarged(maps: Tensor, factor: int, like: Tensor, mode: str = "bilinear") -> Tensor:
    """Return maps that are `factor` times as large, cut to the size of `like`."""
    if factor > 1:
        maps = functional.interpolate(maps, scale_factor=factor, mode=mode)
    return maps[..., : like.shape[-2], : like.shape[-1]]
