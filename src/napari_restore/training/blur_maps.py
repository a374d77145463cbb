"""How PM-Net learns."""

from typing import cast

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from napari_restore.algorithms.pm_net.loading import stored_network
from napari_restore.algorithms.pm_net.network import STRIDE, Network, Subnet, enlarged
from napari_restore.attachments import Weights
from napari_restore.contract import Task
from napari_restore.numerics.devices import chosen_device
from napari_restore.training import imagenet, sources
from napari_restore.training.chance import one_of
from napari_restore.training.loop import Course
from napari_restore.training.partial_blur import example
from napari_restore.training.settings import TrainingSettings

_WIDTHS = (64, 32, 32, 16)
# The side and the number of a batch's examples.
_BATCHES = ((192, 16), (256, 10), (320, 7), (384, 6), (384, 6), (448, 5))
_STAGE_WEIGHTS = (0.2, 0.3, 0.3, 0.2)
_BLUR_WEIGHT = 0.5  # the paper's β
_FROZEN_NORMS_FROM, _SUBTLE_EXAMPLES_FROM = 0.2, 0.4
_GAINS = (1.0, 1.5, 2.0, 3.0)
_MOST_VALIDATED = 2048  # pixels a side, which bounds the memory


class BlurMapCourse(Course):
    """PM-Net, on real masks and simulated partial blur."""

    network: Network
    decay = 2  # small batches are noisy, so most steps need a low rate

    def __init__(self, settings: TrainingSettings, task: Task) -> None:
        self._device, self._is_fresh = chosen_device(settings.device), settings.start != "shipped"
        if self._is_fresh:
            self.network = Network(_WIDTHS[: settings.subnets])
        else:
            self.network = stored_network(
                Weights.of(settings.weights) if settings.weights else None
            )
            for subnet in self.network.subnets:
                cast(Subnet, subnet).renew_detail()
        if settings.start == "imagenet" and not settings.resume:
            imagenet.initialise(self.network, imagenet.download())
        self.network.on(self._device)
        self.architecture = {"widths": self.network.widths}
        self.rate = 1.3e-3 if self._is_fresh else 2e-4
        self._training, self._validation = sources.load(settings, task)

    def loss(self, rng: Generator, done: float) -> Tensor:
        # The statistics of small, unlike batches would hide how much fine detail an image has.
        self.network.train(self._is_fresh and done < _FROZEN_NORMS_FROM)
        side, count = one_of(_BATCHES, rng)
        subtle = not self._is_fresh or done >= _SUBTLE_EXAMPLES_FROM
        images = np.empty((count, 3, side, side), np.float32)
        targets = np.empty((count, 2, side, side), np.float32)
        for n in range(count):
            images[n], targets[n, 0], targets[n, 1] = example(self._training, side, rng, subtle)
        with torch.autocast(self._device.type, torch.bfloat16, _has_bfloat16(self._device)):
            fused, sides = self.network(torch.from_numpy(images).to(self._device))
        return pyramid_loss(fused, sides, torch.from_numpy(targets).to(self._device))

    @torch.no_grad()
    def finish(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        self.network.eval()
        errors = []
        for picture in self._validation.masked:
            middle = (
                slice(max(n - _MOST_VALIDATED, 0) // 2, (n + _MOST_VALIDATED) // 2)
                for n in picture.shape[1:]
            )
            planes = torch.from_numpy(picture[None, :, *middle]).to(self._device, torch.float32)
            logits = enlarged(self.network(planes[:, :-1])[0], STRIDE, planes)
            errors.append(
                [float(((g * logits).sigmoid() - planes[:, -1]).abs().mean()) for g in _GAINS]
            )
        scores = {}
        if errors:
            # The error falls as the map turns binary. Take the softest map that is nearly as good.
            means = np.mean(errors, axis=0)
            choice = int(np.argmax(means <= 1.02 * means.min()))
            self.network.gain.fill_(_GAINS[choice])
            scores["validation MAE"] = round(float(means[choice]), 4)
        state = self.network.state_dict()
        return {name: t.half() if t.ndim == 4 else t for name, t in state.items()}, scores


def pyramid_loss(fused: Tensor, sides: list[list[Tensor]], targets: Tensor) -> Tensor:
    """Return the paper's loss, plus the absolute error of the fused map.

    Parameters
    ----------
    fused, sides
        The network's logits.
    targets
        ``(n, 2, y, x)``: the masks, and the weight of each pixel.
    """
    pyramid = [functional.avg_pool2d(targets, STRIDE, ceil_mode=True)]
    for _ in range(len(sides) + 2):
        pyramid.append(functional.avg_pool2d(pyramid[-1], 2, ceil_mode=True))
    mask, weight = pyramid[0].chunk(2, dim=1)
    loss = _balanced(fused, pyramid[0]) + (weight * (fused.sigmoid() - mask).abs()).mean()
    for scale, stages in enumerate(sides):
        for stage, (logits, share) in enumerate(zip(stages, _STAGE_WEIGHTS, strict=True)):
            loss = loss + share * _balanced(logits, pyramid[scale + stage])
    return loss


def _balanced(logits: Tensor, targets: Tensor) -> Tensor:
    mask, weight = targets[:, :1], targets[:, 1:]
    blurred = _BLUR_WEIGHT * mask * functional.logsigmoid(logits)
    sharp = (1 - _BLUR_WEIGHT) * (1 - mask) * functional.logsigmoid(-logits)
    return -(weight * (blurred + sharp)).mean()


def _has_bfloat16(device: torch.device) -> bool:
    """Say whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
