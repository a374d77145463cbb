"""Starting PM-Net's encoders from a ResNet-18 that was trained on ImageNet."""

import torch
from safetensors.torch import load_file

from napari_restore.algorithms.pm_net.network import Network
from napari_restore.params import RestoreError

_REPOSITORY = "timm/resnet18.a1_in1k"
_BLOCKS = {
    **{f"entries.{n}": f"layer{n + 1}.0" for n in range(3)},
    **{f"merges.{n}": f"layer{n + 1}.1" for n in range(3)},
    "context": "layer4.0",
}
_PARTS = {
    "first.conv": "conv1",
    "first.norm": "bn1",
    "second.conv": "conv2",
    "second.norm": "bn2",
    "shortcut.conv": "downsample.0",
    "shortcut.norm": "downsample.1",
}
_MODULES = {"stem.conv": "conv1", "stem.norm": "bn1"} | {
    f"{block}.{part}": f"{their_block}.{their_part}"
    for block, their_block in _BLOCKS.items()
    for part, their_part in _PARTS.items()
}


def download() -> dict[str, torch.Tensor]:
    """Return the ResNet's tensors, from the Hugging Face Hub or its local cache."""
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(_REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise RestoreError(
            f"{_REPOSITORY} cannot be downloaded ({error}); check the connection, "
            "or start from the shipped weights."
        ) from error


def initialise(network: Network, resnet: dict[str, torch.Tensor]) -> None:
    """Copy the ResNet into each subnet. Where the widths differ, the first channels match up."""
    for subnet in network.subnets:
        for name, ours in subnet.state_dict().items():
            module, _, tensor = name.rpartition(".")
            if module in _MODULES:
                theirs = resnet[f"{_MODULES[module]}.{tensor}"]
                shared = tuple(map(slice, map(min, ours.shape, theirs.shape)))
                ours[shared] = theirs[shared]
