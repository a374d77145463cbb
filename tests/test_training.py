"""The training loop, its data, and the files that it writes."""

import dataclasses
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import save_file
from scipy.ndimage import convolve
from skimage import data

import napari_restore as nr
from napari_restore import weights
from napari_restore.algorithms.pm_net.loading import stored_network
from napari_restore.algorithms.pm_net.network import Layer, Network
from napari_restore.attachments import Weights
from napari_restore.contract import Task
from napari_restore.numerics import blurs, degradations
from napari_restore.params import parameters
from napari_restore.training import (
    TrainingSettings,
    blur_maps,
    blur_types,
    imagenet,
    partial_blur,
    sources,
    train,
    uniform_blur,
)
from napari_restore.training.loop import as_arrays
from napari_restore.training.pictures import read_masked, read_pictures, split

MODELS = {"pm-net": nr.PMNet, "blur-classifier": nr.BlurClassifier}


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(blur_maps, "_BATCHES", ((96, 3),))
    monkeypatch.setattr(blur_maps, "_WIDTHS", (8, 8, 8, 8))
    monkeypatch.setattr(sources, "_SPECIMEN_SIDE", 96)
    monkeypatch.setattr(sources, "_LEAST_SPECIMENS", 4)
    monkeypatch.setattr(blur_types, "_LEAST_VALIDATED", 5)
    monkeypatch.setattr(uniform_blur, "_SIDES", (64, 96, 128))


@pytest.fixture
def settings(tmp_path):
    """Three images whose masks call their sharp halves blurred, as no shipped model would."""
    for name in ("image", "mask"):
        (tmp_path / name).mkdir()
    for n in range(3):
        scene = data.gravel()[128 * n : 128 * n + 128, :128].astype(np.float32)
        is_left = np.indices(scene.shape)[1] < 64
        image = np.where(is_left, scene, degradations.blurred(scene, blurs.disc(4)))
        tifffile.imwrite(tmp_path / "image" / f"{n}.tif", (image * 200).astype(np.uint16))
        iio.imwrite(tmp_path / "mask" / f"{n}.png", is_left.astype(np.uint8) * 255)
    output = tmp_path / "out.safetensors"
    return TrainingSettings(output=output, masked=tmp_path, steps=4, examples=100, device="cpu")


def trained(model, settings, progress=None, **changes):
    train(model, dataclasses.replace(settings, **changes), progress)
    return weights.read(Weights.of(settings.output), model)


def are_equal(first, second):
    return all(np.array_equal(array, second.arrays[name]) for name, array in first.arrays.items())


@pytest.mark.parametrize("model", MODELS)
def test_a_cancelled_training_resumes_to_the_same_weights(model, settings):
    def stop_halfway(fraction):
        if fraction > 0.5:
            raise nr.Cancelled

    with pytest.raises(nr.Cancelled):
        trained(model, settings, stop_halfway, start="random")
    assert not settings.output.exists()
    resumed = trained(model, settings, start="random", resume=True)
    assert are_equal(resumed, trained(model, settings, start="random"))
    assert not are_equal(resumed, trained(model, settings, start="random", seed=1))


@pytest.mark.parametrize("model", MODELS)
def test_fine_tuned_weights_are_near_the_shipped_ones_and_run(model, settings, photograph):
    seen = []
    tuned, shipped = (
        trained(model, settings, seen.append),
        weights.read(weights.shipped(model), model),
    )
    assert seen == sorted(seen)
    assert (seen[-1], tuned.training["steps"]) == (1, 4)
    assert not are_equal(tuned, shipped)
    for name in set(shipped.arrays) - {"gain", "temperature"}:
        assert_allclose(tuned.arrays[name], shipped.arrays[name], atol=0.01)
    result = nr.run(photograph, MODELS[model](weights=settings.output))
    assert result.recipe["steps"][0]["parameters"]["weights"]["name"] == "out.safetensors"


def test_pm_net_learns_the_masks_that_it_is_given(settings):
    def log_loss(**options):
        image = tifffile.imread(settings.masked / "image" / "1.tif")  # the one held back
        blur = nr.run(image, nr.PMNet(**options)).image
        return -np.log(np.where(np.arange(128) < 64, blur, 1 - blur) + 1e-7).mean()

    trained("pm-net", settings, steps=40)
    assert log_loss(weights=settings.output) < 0.7 * log_loss()


def test_minutes_end_a_training_of_three_subnets(settings):
    stored = trained("pm-net", settings, start="random", subnets=3, steps=10**9, minutes=0.001)
    assert stored.architecture == {"widths": [8, 8, 8]}
    assert 0 < stored.training["steps"] < 10**9
    with pytest.raises(nr.RestoreError, match="another network"):
        trained("pm-net", settings, start="random", resume=True)


def test_loss_weights_the_stages_and_balances_the_classes():
    sides = [[torch.full((1, 1, 16 >> k, 16 >> k), float(k)) for k in range(4)]]
    targets = torch.ones(1, 2, 64, 64)
    targets[:, 0, :32] = 0

    def branch(logit):
        p = 1 / (1 + np.exp(-logit))
        return -(0.5 * np.log(p) + 0.5 * np.log(1 - p)) / 2

    expected = np.dot([0.2, 0.3, 0.3, 0.2], branch(np.arange(4))) + branch(0) + 0.5
    assert blur_maps.pyramid_loss(sides[0][0], sides, targets) == pytest.approx(expected, 1e-5)


def test_a_resnet_fills_the_first_channels_of_the_encoder():
    class Sevens(dict):
        def __missing__(self, name):
            is_filter = name.endswith(("conv1.weight", "conv2.weight", "downsample.0.weight"))
            shape = (32, 8, 7, 7) if is_filter else () if name.endswith("tracked") else (32,)
            return torch.full(shape, 7)

    network = Network([8])
    imagenet.initialise(network, Sevens())
    (subnet,) = network.subnets
    assert (subnet.stem.conv.weight == 7).all()
    assert (subnet.context.shortcut.norm.running_var == 7).all()
    assert (subnet.merges[0].first.conv.weight == 7).all(dim=(0, 2, 3)).tolist() == [1] * 8 + [
        0
    ] * 8


def test_examples_are_finite_and_of_every_kind(settings, rng):
    folders = (settings.masked / "image",)
    more = dataclasses.replace(settings, photographs=folders, micrographs=folders)
    pictures, _ = sources.load(more, Task())
    maps = [partial_blur.example(pictures, 64, rng, subtle=True) for _ in range(150)]
    assert all(np.isfinite(part).all() for example in maps for part in example)
    assert {0, 1} < {example.mask.mean() for example in maps}
    planes, truths = zip(*(uniform_blur.example(pictures, rng) for _ in range(150)), strict=True)
    assert all(np.isfinite(plane).all() for plane in planes)
    assert {truth.label for truth in truths} == set(range(5))


def test_validation_images_are_held_back():
    assert split(range(20)) == ([0, *range(2, 16), 17, 18, 19], [1, 16])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"masked": None}, "no images to train on"),
        ({"micrographs": ["nowhere"]}, "no TIFF, PNG or JPEG file in nowhere"),
        ({"output": "out.pt"}, "name a .safetensors file"),
        ({"resume": True}, "no checkpoint"),
        ({"weights": "a.safetensors", "start": "random"}, "give one"),
        ({"weights": "a.safetensors"}, "no weights file a.safetensors"),
        ({"subnets": 5}, "from 1 to 4"),
        ({"subnets": 2}, "keeps its subnets"),
        ({"output": 3}, "must be a path"),
    ],
)
def test_bad_settings_are_refused(settings, changes, message):
    with pytest.raises(nr.RestoreError, match=message):
        trained("pm-net", settings, **changes)


def test_a_folder_as_output_is_refused_before_the_training(settings):
    settings.output.mkdir()
    with pytest.raises(nr.RestoreError, match="cannot be written"):
        train("pm-net", settings)
    assert not settings.checkpoint.exists()


def test_a_plane_may_have_other_axes_of_length_one(tmp_path, photograph):
    tifffile.imwrite(tmp_path / "a.tif", photograph)
    tifffile.imwrite(tmp_path / "b.tif", photograph[None, None], metadata={"axes": "TZYX"})
    assert_array_equal(*read_pictures([tmp_path], Task()))
    tifffile.imwrite(tmp_path / "c.tif", np.stack([photograph] * 2), metadata={"axes": "ZYX"})
    with pytest.raises(nr.RestoreError, match="single planes"):
        read_pictures([tmp_path], Task())


def test_masks_may_be_coloured_or_be_the_labels_of_pm_net(settings):
    def blurred_shares(*masks):
        for n, mask in enumerate(masks):
            iio.imwrite(settings.masked / "mask" / f"{n}.png", np.uint8(mask))
        return [picture[-1].mean() for picture in read_masked(settings.masked, Task())]

    left = np.indices((128, 128))[1] < 32
    assert blurred_shares(left, left * 255, left[..., None] * [0, 255, 0]) == [0.25] * 3
    assert blurred_shares(1 + left, left, 2 * left) == [0.25, 0, 0.25]


@pytest.mark.parametrize("model", MODELS)
def test_hot_missing_constant_and_tiny_images_train(model, settings, photograph):
    folder = settings.masked / "odd"
    folder.mkdir()
    spoilt = photograph[:100, :100].astype(np.float32)
    spoilt[50, 50], spoilt[10:20, 10:20] = 1e30, np.nan
    for n, image in enumerate((spoilt, spoilt, spoilt[:32, :32], np.ones((40, 60), np.uint16))):
        tifffile.imwrite(folder / f"{n}.tif", image)
    folders = {"photographs": (folder,), "micrographs": (folder,), "masked": None}
    pictures, _ = sources.load(dataclasses.replace(settings, **folders), Task())
    assert all(np.isfinite(p).all() for p in pictures.photographs + pictures.micrographs)
    assert not are_equal(
        trained(model, settings, **folders), weights.read(weights.shipped(model), model)
    )


def test_a_start_that_fails_leaves_the_earlier_checkpoint(settings, monkeypatch):
    trained("pm-net", settings, start="random")
    before = settings.checkpoint.read_bytes()
    monkeypatch.setattr(blur_maps.BlurMapCourse, "loss", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trained("pm-net", settings, start="random", seed=1)
    assert settings.checkpoint.read_bytes() == before


def test_the_learning_rate_sets_how_far_the_weights_move(settings):
    def moved(rate):
        tuned = trained("blur-classifier", settings, learning_rate=rate).arrays["ray_weight"]
        return np.abs(tuned - shipped.arrays["ray_weight"]).mean()

    shipped = weights.read(weights.shipped("blur-classifier"), "blur-classifier")
    assert moved(1e-3) == pytest.approx(10 * moved(1e-4), rel=0.3)


def test_weights_of_the_earlier_design_run_and_can_be_trained_further(settings, photograph):
    network = Network([8]).eval()
    network.subnets[0].detail = torch.nn.Sequential(Layer(3, 2, 5, 2), Layer(2, 4, stride=2)).eval()
    earlier, architecture = settings.masked / "earlier.safetensors", {"widths": [8]}
    stored = weights.Stored(as_arrays(network.state_dict()), architecture, {})
    weights.write(earlier, "pm-net", stored)
    image = torch.rand(1, 3, 70, 90)
    loaded = stored_network(Weights.of(earlier)).eval()
    assert torch.equal(loaded(image)[0], network(image)[0])
    assert np.isfinite(nr.run(photograph, nr.PMNet(weights=earlier)).image).all()

    tuned = trained("pm-net", settings, weights=earlier).arrays
    assert "subnets.0.detail.bands" in tuned
    name = "subnets.0.stem.conv.weight"
    assert_allclose(tuned[name], stored.arrays[name], atol=0.01)

    weights.write(settings.checkpoint, "pm-net checkpoint", stored)
    with pytest.raises(nr.RestoreError, match="another network"):
        trained("pm-net", settings, weights=earlier, resume=True)


def test_bad_data_is_refused(settings):
    (settings.masked / "mask" / "0.png").unlink()
    tifffile.imwrite(settings.masked / "mask" / "0.tif", np.full((128, 128), np.nan))
    with pytest.raises(nr.RestoreError, match="missing values"):
        train("pm-net", settings)
    (settings.masked / "mask" / "0.tif").unlink()
    iio.imwrite(settings.masked / "mask" / "0.png", np.zeros((40, 40), np.uint8))
    with pytest.raises(nr.RestoreError, match="differ in size"):
        train("pm-net", settings)
    (settings.masked / "mask" / "0.png").unlink()
    with pytest.raises(nr.RestoreError, match="has no mask"):
        train("pm-net", settings)


@pytest.mark.parametrize("model", MODELS)
def test_foreign_and_damaged_weights_are_refused(model, tmp_path, photograph):
    (other,), content = set(MODELS) - {model}, weights.shipped(model).content
    save_file({"x": np.ones(3)}, tmp_path / "plain")
    weights.write(tmp_path / "unfit", model, weights.Stored({"x": np.ones(3)}, {}, {}))
    for given, message in (
        (weights.shipped(other).content, f"holds no {model} weights"),
        ((tmp_path / "plain").read_bytes(), f"holds no {model} weights"),
        ((tmp_path / "unfit").read_bytes(), "does not fit"),
        (content.replace(b'"format":"1"', b'"format":"2"'), "has format 2"),
        (content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (content[:-100], "damaged"),
        (b"", "damaged"),
    ):
        with pytest.raises(nr.RestoreError, match=message):
            nr.run(photograph, MODELS[model](weights=Weights(given, "given")))


def test_settings_and_methods_are_documented_and_light_to_import():
    for kind in (TrainingSettings, *MODELS.values()):
        assert all(len(parameter.help) > 20 for parameter in parameters(kind))
    heavy = "{'torch', 'scipy', 'numba', 'pandas'}"
    code = f"import sys, napari_restore.training; exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_degradations(rng):
    image, kernel = np.float32(data.camera()[None, :90, 200:300] / 255), blurs.shake(9, rng)
    assert_allclose(degradations.blurred(image, kernel)[0], convolve(image[0], kernel), atol=1e-5)
    flat = np.full((300, 300), 0.25, np.float32)
    assert degradations.with_gaussian_noise(flat, 0.1, rng).std() == pytest.approx(0.1, 0.02)
    assert degradations.with_photon_noise(flat, 100, rng).std() == pytest.approx(0.05, 0.02)
    assert_array_equal(degradations.quantised(np.float32([-1, 0.4, 0.6, 2]), 1), [0, 0, 1, 1])
    coarse, fine = (np.std(degradations.jpeg_compressed(image, q) - image) for q in (20, 95))
    assert 0 < fine < coarse < 0.05
