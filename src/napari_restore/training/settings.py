"""What a training run can be told."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_restore.params import RestoreError

Model = Literal["pm-net", "blur-classifier"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Train a model, or fine-tune the shipped one on your own images.

    Parameters
    ----------
    output
        The safetensors file to write. Its checkpoint is kept beside it.
    masked
        A folder that holds `image` and `mask`, with files of the same names in both. A mask is
        white where its image is blurred. The blur classifier uses the sharp parts.
    photographs
        Folders of sharp photographs, on which blur is simulated.
    micrographs
        Folders of well-focused micrographs, on which blur is simulated.
    start
        What to begin with: the shipped weights, random ones, or for PM-Net an encoder from the
        ImageNet model timm/resnet18.a1_in1k, which is downloaded.
    weights
        A weights file to begin with, in place of the shipped one.
    minutes
        Stop after this long, not counting the preparation of the data.
    steps
        The length of the training. With it, a seed gives the same weights each time on one
        computer. When left out, the training is paced to fill the minutes.
    resume
        Go on from the output's checkpoint. Minutes and steps count from the first start.
    seed
        Seeds the first weights and every example.
    subnets
        The number of PM-Net's subnets, 1 to 4, unless the start is a trained model.
    device
        Where to compute. With auto, that is a GPU if there is one.
    """

    output: Path
    masked: Path | None = None
    photographs: tuple[Path, ...] = ()
    micrographs: tuple[Path, ...] = ()
    start: Literal["shipped", "imagenet", "random"] = "shipped"
    weights: Path | None = None
    minutes: float = 10.0
    steps: int | None = None
    resume: bool = False
    seed: int = 0
    subnets: int = 1
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    def __post_init__(self) -> None:
        demands = {
            "minutes": (self.minutes > 0, "above 0"),
            "steps": (self.steps is None or self.steps > 0, "at least 1, or left out"),
            "seed": (self.seed >= 0, "at least 0"),
            "subnets": (1 <= self.subnets <= 4, "from 1 to 4"),
            "start": (
                self.start in ("shipped", "imagenet", "random"),
                "shipped, imagenet or random",
            ),
            "weights": (
                self.weights is None or self.start == "shipped",
                "left out with this start",
            ),
        }
        for name, (is_met, wanted) in demands.items():
            if not is_met:
                raise RestoreError(f"{name} is {getattr(self, name)}; it must be {wanted}.")

    @property
    def checkpoint(self) -> Path:
        """The file that an interrupted training resumes from."""
        return self.output.with_name(f"{self.output.stem}.checkpoint.safetensors")
