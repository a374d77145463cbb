"""From a weights file to a network."""

import threading
from functools import lru_cache

import torch

from napari_restore import weights
from napari_restore.algorithms.pm_net.network import Layer, Network
from napari_restore.attachments import Weights
from napari_restore.params import RestoreError

_MODEL = "pm-net"
_LOADING = threading.Lock()


def stored_network(file: Weights | None) -> Network:
    """Return the network in a file, or the shipped one, ready for more training."""
    file = file or weights.shipped(_MODEL)
    stored = weights.read(file, _MODEL)
    tensors = {name: torch.from_numpy(array) for name, array in stored.arrays.items()}
    try:
        # Built without values, it takes no memory and none of the caller's random numbers.
        with torch.device("meta"):
            network = Network(stored.architecture["widths"])
        network.load_state_dict(tensors, assign=True)
    except (ArithmeticError, KeyError, RuntimeError, TypeError) as error:
        raise RestoreError(f"{file.name} does not fit PM-Net; train it again.") from error
    return network.float()


def running_network(file: Weights | None, device: torch.device) -> Network:
    """Return the network in the form that runs fastest. Threads and runs share it."""
    with _LOADING:
        return _folded(file, device)


@lru_cache(2)
def _folded(file: Weights | None, device: torch.device) -> Network:
    network = stored_network(file).eval()
    for layer in [module for module in network.modules() if isinstance(module, Layer)]:
        layer.fold()
    return network.on(device)
