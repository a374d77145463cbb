"""The network: M-shaped subnets at halving scales, and the layer that fuses them.

Nothing pools over the whole image, and every resampling is by a fixed factor. So a pixel's result
depends only on its surroundings, and on its place in the grid of the coarsest layer.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.polynomial import HermiteE
from torch import Tensor, nn
from torch.nn import functional

from napari_restore.algorithms.pm_net.bands import in_bands
from napari_restore.contract import Task

STRIDE = 4  # input pixels per pixel of a subnet's finest map
_PYRAMID_WIDTH = 8
_FIRST_REACH = 16  # of the layers at a quarter of the size and above
_UNWATCHED = Task()
_INPUT_RANGE = (-1.0, 3.0)  # bounds the effect of hot pixels
# The order and the sigma of a Gaussian's derivative, and the degrees along which it is taken.
_BANDS = (
    (1, 1.4, range(0, 180, 45)),
    (2, 1.3, range(0, 180, 45)),
    (3, 1.0, range(0, 180, 30)),
    (4, 0.8, (45, 135)),  # mostly noise, which the others are judged against
)
_BAND_REACH = 3
_LEAST_AMPLITUDE, _USUAL_AMPLITUDE = 0.008, 0.1  # the image's range is 4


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


class Detail(nn.Module):
    """Reads the finest blur from the full-size image, at a quarter of its size.

    Blur changes the ratios between bands of frequency, whatever the contrast. So the bands are
    fixed and their logarithms are taken. Filters that are left to learn them turn into low-passes.
    """

    bands: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("bands", _band_filters())
        self.mix = Layer(len(self.bands), outputs)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast(image.device.type, enabled=False):  # bfloat16 would add noise
            responses = functional.conv2d(image, self.bands, None, 2, _BAND_REACH)
            amplitudes = halved(responses.abs_()).add_(_LEAST_AMPLITUDE)
        result: Tensor = self.mix(amplitudes.div_(_USUAL_AMPLITUDE).log_())
        return result


def _band_filters() -> Tensor:
    """Return filters of grey that ignore a constant, and pass white noise at its own size."""
    y, x = np.indices((2 * _BAND_REACH + 1,) * 2) - _BAND_REACH
    filters = []
    for order, sigma, directions in _BANDS:
        bell = np.exp(-(y**2 + x**2) / (2 * sigma**2))
        for angle in np.radians(directions):
            wave = HermiteE.basis(order)((y * np.sin(angle) + x * np.cos(angle)) / sigma)
            taps = bell * (wave - np.average(wave, weights=bell))
            filters.append([taps / (3 * np.linalg.norm(taps))] * 3)
    return torch.from_numpy(np.array(filters, np.float32))


class Subnet(nn.Module):
    """One M-shaped network. Its four stages work at 1/4, 1/8, 1/16 and 1/32 of the input's size.

    With a `width` of 64, the encoder has the shape of ResNet-18 on an image of half the size, up
    to the first block of its last stage.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        quarter, half = width // 4, width // 2
        self.width = width
        self.detail: nn.Module = Detail(half)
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

    def forward(self, image: Tensor, task: Task) -> list[Tensor]:
        """Return each stage's logits of blur, the finest first."""
        first, rest = task.split([2, 3])
        skip, small, *inputs = in_bands(self._first_stage, image, _FIRST_REACH, first.report)
        skips = [skip]
        for n in range(3):
            rest.report(n / 4)
            small = _pooled(small, torch.maximum)
            inputs = [self.merges[n](self.entries[n](*inputs), self.pyramid[n](small))]
            skips.append(self.skips[n + 1](*inputs))
        rest.report(3 / 4)
        maps, sides = self.context(*inputs), []
        for stage in reversed(range(4)):
            skip = skips.pop()
            maps = self.decoders[stage](torch.cat([skip, enlarged(maps, 2, skip, "nearest")], 1))
            sides.append(self.heads[stage](maps).float())
        return sides[::-1]

    def renew_detail(self) -> None:
        """Give a subnet from an earlier file a `Detail`, which has no effect until trained."""
        if isinstance(self.detail, Detail):
            return
        self.detail = Detail(self.width // 2)
        # As large as the stem's maps, beside which it would otherwise take long to be heard.
        nn.init.constant_(self.detail.get_parameter("mix.norm.weight"), 8)
        for reader in ("entries.0.first", "skips.0.0"):
            nn.init.zeros_(self.get_parameter(f"{reader}.conv.weight")[:, self.width :])

    def _load_from_state_dict(self, state: Mapping[str, Any], prefix: str, *rest: Any) -> None:
        """Take the shape of an earlier file, which has two learned layers in place of `Detail`."""
        if f"{prefix}detail.0.conv.weight" in state:
            quarter, half = self.width // 4, self.width // 2
            with self.stem.conv.weight.device:
                self.detail = nn.Sequential(Layer(3, quarter, 5, 2), Layer(quarter, half, stride=2))
        super()._load_from_state_dict(state, prefix, *rest)

    def _first_stage(self, image: Tensor) -> list[Tensor]:
        """Return its skip connection, the pooled image, and the inputs of the second stage."""
        image = image.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        small = halved(image)
        stem, detail = self.stem(small), self.detail(image)
        return [
            self.skips[0](torch.cat([stem, detail], 1)),
            _pooled(small, torch.maximum),
            functional.max_pool2d(stem, 3, 2, 1),
            halved(detail),
        ]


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

    def forward(self, images: Tensor, task: Task = _UNWATCHED) -> tuple[Tensor, list[list[Tensor]]]:
        """Return the fused logits and each subnet's sides, for ``(n, 1 or 3, y, x)`` images."""
        scales = [images.clamp(*_INPUT_RANGE).sub_(0.45).mul_(4)]  # as ImageNet's models expect
        for _ in self.widths[1:]:
            scales.append(halved(scales[-1]))
        parts = task.split([scale.numel() for scale in scales])
        sides = [subnet(*given) for subnet, *given in zip(self.subnets, scales, parts, strict=True)]
        finest = [enlarged(maps[0], 2**n, sides[0][0]) for n, maps in enumerate(sides)]
        with torch.autocast(images.device.type, enabled=False):
            return self.fusion(torch.cat(finest, 1)), sides

    def probability(self, images: Tensor, task: Task) -> Tensor:
        """Return the probability of blur at each pixel, as ``(n, 1, y, x)``."""
        return enlarged(self(images, task)[0].contiguous() * self.gain, STRIDE, images).sigmoid_()


def halved(maps: Tensor) -> Tensor:
    """Return the means of 2×2 cells."""
    return _pooled(maps, torch.add).mul_(0.25)


def _pooled(maps: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine the values of 2×2 cells. On few channels, torch's pooling is ten times slower."""
    height, width = maps.shape[-2:]
    if height % 2 or width % 2:
        maps = functional.pad(maps, (0, width % 2, 0, height % 2), "replicate")
    rows = combine(maps[..., ::2, :], maps[..., 1::2, :])
    return combine(rows[..., ::2], rows[..., 1::2])


def enlarged(maps: Tensor, factor: int, like: Tensor, mode: str = "bilinear") -> Tensor:
    """Return maps that are `factor` times as large, cut to the size of `like`."""
    if factor > 1:
        maps = functional.interpolate(maps, scale_factor=factor, mode=mode)
    return maps[..., : like.shape[-2], : like.shape[-1]]
