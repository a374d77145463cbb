"""What a training run can be told."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from napari_restore.params import Range, Settings

Model = Literal["pm-net", "blur-classifier"]


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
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
    learning_rate
        The highest learning rate. When left out, it suits the model and the start.
    resume
        Go on from the output's checkpoint. Minutes and steps count from the first start.
    seed
        Seeds the first weights and every example.
    subnets
        The number of PM-Net's subnets, 1 to 4, unless the start is a trained model.
    examples
        How many blurred images to simulate for the blur classifier, before it starts to learn.
    device
        Where to compute. With auto, that is a GPU if there is one.
    """

    output: Path
    masked: Path | None = None
    photographs: tuple[Path, ...] = ()
    micrographs: tuple[Path, ...] = ()
    start: Literal["shipped", "imagenet", "random"] = "shipped"
    weights: Path | None = None
    minutes: Annotated[float, Range(0.001)] = 10.0
    steps: Annotated[int | None, Range(1)] = None
    learning_rate: Annotated[float | None, Range(1e-7, 0.1)] = None
    resume: bool = False
    seed: Annotated[int, Range(0, 2**32)] = 0
    subnets: Annotated[int, Range(1, 4)] = 1
    examples: Annotated[int, Range(100)] = 20000
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    @property
    def checkpoint(self) -> Path:
        """The file that an interrupted training resumes from."""
        return self.output.with_name(f"{self.output.stem}.checkpoint.safetensors")
