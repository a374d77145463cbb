"""Results outside memory, and work outside this process."""

import dask.array as da
import distributed
import numpy as np
import psutil
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import napari_restore as nr
from napari_restore.pipeline import cluster, source, storage


@pytest.fixture
def wide(degraded):
    return np.tile(degraded, (6, 11))


def test_out_is_filled_in_any_axis_order_with_its_alpha(degraded, rng):
    image = np.stack([np.dstack([degraded] * 3 + [rng.random(degraded.shape)])] * 2, axis=1)
    out = zarr.zeros(image.shape, chunks=(50, 1, 50, 4), dtype="f4")
    assert nr.run(image, nr.MQDP(), axes="YTXS", out=out).image is out
    assert_array_equal(out, nr.run(image, nr.MQDP(), axes="YTXS").image)


def test_a_wrong_out_is_refused(degraded):
    image = degraded.copy()
    with pytest.raises(nr.RestoreError, match="floating-point array of shape"):
        nr.run(image, nr.MQDP(), out=np.zeros(image.shape, np.uint16))
    with pytest.raises(nr.RestoreError, match="out is the input"):
        nr.run(image, nr.MQDP(), out=image[:])


def test_a_large_lazy_input_is_read_in_tiles_and_gives_a_result_on_disk(wide, monkeypatch):
    expected, largest = nr.run(wide, nr.MQDP(edges=True)), []

    class Watched:
        shape, dtype = wide.shape, wide.dtype

        def __getitem__(self, index):
            largest.append(wide[index].size)
            return wide[index]

    monkeypatch.setattr(storage, "_MOST_BESIDE_LAZY_INPUT", 1000)
    monkeypatch.setattr(source, "_LOAD_WHOLE", 1000)
    result = nr.run(Watched(), nr.MQDP(edges=True))
    assert isinstance(result.image, np.memmap)
    assert max(largest) < wide.size / 4
    assert_array_equal(result.image, expected.image)
    assert_array_equal(result.labels, expected.labels)


def test_a_result_that_fits_nowhere_is_refused_at_once():
    with pytest.raises(nr.RestoreError, match="fits neither in memory nor in"):
        nr.run(da.zeros((10**7, 10**7), chunks=10**6, dtype="u1"), nr.MQDP())


@pytest.fixture(scope="module")
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as local:
        yield local


def test_a_cluster_matches_one_process(two_workers, degraded):
    stack = np.array([degraded, degraded[::-1], degraded.T[:160, :160].repeat(2, 1)[:, :166]])
    methods = [nr.Deconvolve(psf=np.eye(7), iterations=5), nr.BlurClassifier(), nr.PMNet()]
    here = nr.run(stack, methods, axes="TYX")
    there = nr.run(stack, methods, axes="TYX", scheduler=two_workers.scheduler_address)
    assert_allclose(there.image, here.image, atol=1e-4)


def test_a_cluster_matches_also_when_a_worker_is_stopped(two_workers, wide, monkeypatch):
    calls, call = [], cluster.Cluster.call

    def counting(self, *arguments):
        result = call(self, *arguments)
        calls.append(1)
        if len(calls) == 2:
            psutil.Process(next(iter(two_workers.workers.values())).pid).kill()
        return result

    monkeypatch.setattr(cluster.Cluster, "call", counting)
    image = np.tile(wide, (2, 1))
    result = nr.run(image, nr.MQDP(), scheduler=two_workers.scheduler_address)
    assert len(calls) > 6
    assert_array_equal(result.image, nr.run(image, nr.MQDP()).image)


def test_a_wrong_address_gets_a_message(degraded):
    with pytest.raises(nr.RestoreError, match="No dask scheduler answers"):
        nr.run(degraded, nr.MQDP(), scheduler="nonsense://")
