"""Simulated blur kernels, for tests and benchmarks. They are centred and sum to 1."""

import numpy as np

from napari_restore.contract import Pixels


def shake(extent: int, rng: np.random.Generator) -> Pixels:
    """Return the trace of a random camera path that spans `extent` pixels."""
    velocity = np.cumsum(rng.standard_normal((400, 2)), axis=0)
    path = np.cumsum(velocity - rng.uniform(0.3, 1) * velocity.mean(axis=0), axis=0)
    path *= (extent - 1) / np.ptp(path, axis=0).max()
    path -= path.mean(axis=0)
    reach = int(np.abs(path).max()) + 1
    shares = np.maximum(1 - np.abs(np.subtract.outer(path, np.arange(-reach, reach + 1))), 0)
    return np.asarray(shares[:, 0].T @ shares[:, 1] / len(path), np.float32)


def disc(radius: float) -> Pixels:
    """Return the kernel of defocus: a disc with an anti-aliased rim."""
    places = np.arange(-int(radius) - 1, int(radius) + 2)
    taps = np.clip(radius + 0.5 - np.hypot.outer(places, places), 0, 1)
    return np.asarray(taps / taps.sum(), np.float32)
