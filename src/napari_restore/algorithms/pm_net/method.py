"""PM-Net as the pipeline runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from napari_restore.algorithms.pm_net.focus import Totals, focus_rows
from napari_restore.attachments import BLURRED, Weights
from napari_restore.contract import Findings, Footprint, Labels, Map, Pixels, Row, Sample, Task
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.numerics.devices import Device

_TILE = 4096


@dataclass(frozen=True, kw_only=True)
class PMNet(Map["Device"]):
    """Map where an image is blurred, and find the best-focused plane of a stack.

    Parameters
    ----------
    threshold
        The probability of blur above which a pixel is labelled as blurred.
    weights
        A network that `napari-restore train pm-net` wrote, in place of the shipped one.
    device
        Where to compute. With auto, that is a GPU if there is one.
    """

    name: ClassVar[str] = "pm-net"
    title: ClassVar[str] = "PM-Net"
    label_names: ClassVar[tuple[str, ...]] = ("empty", "sharp", "blurred")
    turns_from: ClassVar[int] = 2
    batch_pixels: ClassVar[int] = 2**18

    threshold: Annotated[float, Range(0, 1)] = 0.5
    weights: Annotated[Weights | None, Advanced()] = None
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], Advanced()] = "auto"

    def fit(self, sample: Sample, task: Task) -> "Device":
        from napari_restore.numerics.devices import Device

        return Device(self.device)

    def findings(self, fit: "Device", sample: Sample) -> Findings:
        return Findings({"device": str(fit)})

    def footprint(self, fit: "Device") -> Footprint:
        from napari_restore.algorithms.pm_net.loading import running_network
        from napari_restore.numerics.devices import chosen_device

        network = running_network(self.weights, chosen_device("cpu"))
        return Footprint(halo=(network.reach,) * 2, tile=(_TILE,) * 2, align=network.grid)

    def apply(self, tile: Pixels, fit: "Device", task: Task) -> Pixels:
        """Return the probability of blur, then the three planes of `contrast_planes`."""
        return self.apply_batch([tile], [fit], task)[0]

    def apply_batch(
        self, tiles: Sequence[Pixels], fits: Sequence["Device"], task: Task
    ) -> Sequence[Pixels]:
        import torch

        from napari_restore.algorithms.pm_net.contrast import (
            BLOCK,
            CELL,
            contrast_planes,
            far_from_structure,
            without_grain,
        )
        from napari_restore.algorithms.pm_net.loading import running_network
        from napari_restore.algorithms.pm_net.network import enlarged

        def mapped(device: torch.device) -> Pixels:
            image = torch.from_numpy(np.stack(tiles)).to(device)
            contrast = contrast_planes(image)
            task.report(0.1)
            # With nothing in sight the network only guesses, and noise must not pass for sharpness.
            least = enlarged(far_from_structure(contrast), BLOCK, image)
            network = running_network(self.weights, device)
            probability = network.probability(image, task.part(0.1, 1)).clamp_(min=least)
            planes = enlarged(without_grain(contrast), CELL, image)
            return torch.cat([probability, planes], 1).cpu().numpy()

        return list(fits[0].run(mapped, task))

    def labels(self, restored: Pixels, fit: "Device") -> Labels:
        probability, structure = restored[:2]
        labels: Labels = (structure > 0) * (np.uint8(1) + (probability > self.threshold))
        return labels

    def tally(self, planes: Pixels, labels: Labels) -> NDArray[np.float64]:
        judged = labels > 0
        count, blurred = (int(np.count_nonzero(each)) for each in (judged, labels == BLURRED))
        sums = (float((planes[n] * judged).sum()) for n in (0, 2, 3))
        return np.array(Totals(labels.size - count, count - blurred, blurred, *sums), np.float64)

    def rows(self, tallies: Sequence[NDArray[np.float64]], scales: Sequence[float]) -> list[Row]:
        return focus_rows(tallies, scales)
