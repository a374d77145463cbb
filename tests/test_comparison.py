"""Comparing images, in numbers and in a real window."""

import numpy as np
import pandas
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage
from skimage import metrics

import napari_restore as nr
from napari_restore import cli


@pytest.fixture
def noisy(photograph, rng):
    return photograph + rng.normal(0, 12, photograph.shape)


def test_scores_agree_with_scikit_image(photograph, noisy):
    row, peak = nr.compare({"noisy": noisy}, photograph).iloc[0], np.ptp(photograph)
    options = {"data_range": peak, "gaussian_weights": True, "use_sample_covariance": False}
    assert row.psnr == pytest.approx(
        metrics.peak_signal_noise_ratio(photograph, noisy, data_range=peak), 1e-4
    )
    assert row.ssim == pytest.approx(
        metrics.structural_similarity(photograph, noisy, **options), 1e-4
    )
    assert row.nrmse == pytest.approx(metrics.normalized_root_mse(photograph, noisy), 1e-4)
    assert row.noise == pytest.approx(12, rel=0.1)


def test_shift_gain_and_offset_are_fitted(photograph):
    smooth = ndimage.gaussian_filter(photograph, 1)
    moved = 3 * ndimage.shift(smooth, (2.5, -4), mode="nearest") + 1000
    moved[40, 40] = np.nan
    row = nr.compare({"moved": moved}, smooth, fit=True).iloc[0]
    assert (row.shift_y, row.shift_x) == pytest.approx((-2.5, 4), abs=0.06)
    assert (row.gain, row.offset) == pytest.approx((1 / 3, -1000 / 3), rel=0.005)
    assert row.psnr > 50


def test_the_residual_check_tells_noise_from_structure(noisy):
    images = {"source": noisy, "denoised": nr.run(noisy, nr.LPGPCA())}
    table = nr.compare(images | {"smeared": 1.01 * ndimage.gaussian_filter(noisy, 2)})
    assert list(table.residual[1:]) == ["noise", "structure"]
    assert list(table["intensity_change_%"][1:]) == pytest.approx([0, 1], abs=0.05)
    assert table.sharpness[1] > 1.3 * table.sharpness[2]
    assert table.method[1] == "lpg-pca"
    assert table.seconds[1] > 0
    assert "stages=2" in table.parameters[1]


@pytest.mark.parametrize("period", [4, 8])
def test_resolution_finds_a_band_limit_in_physical_units(rng, period):
    passed = np.hypot.outer(*[fft.fftfreq(256)] * 2) < 1 / period
    image = fft.ifft2(fft.fft2(rng.normal(size=(256, 256))) * passed).real
    image += rng.normal(0, 0.05, image.shape)
    assert nr.compare({"a": image}, spacing=(0.1, 0.1)).resolution_um[0] == pytest.approx(
        0.1 * period, rel=0.1
    )


def test_channels_get_their_own_rows_and_shapes_must_agree(noisy):
    table = nr.compare({"a": np.array([noisy, 2 * noisy, 0 * noisy])}, axes="CYX")
    assert_allclose(table.noise, [12, 24, 0], rtol=0.1)
    with pytest.raises(nr.RestoreError, match="b has shape"):
        nr.compare({"a": noisy, "b": noisy[1:]})


def test_simulate_degrades_as_it_says(photograph):
    clean = nr.run(photograph, nr.Simulate(blur="shake", blur_size=11, noise=0))
    assert_allclose(clean.image, ndimage.convolve(photograph, clean.kernel), atol=0.01)
    frames = nr.run(np.array([photograph] * 2), nr.Simulate(noise=4), axes="TYX")
    first, second = frames.image - photograph
    assert first.std() == pytest.approx(frames.recipe["steps"][0]["estimates"][0]["sigma"], 0.02)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02
    shot = nr.run(photograph, nr.Simulate(noise=0, photons=100)).image - photograph
    assert shot[photograph > 180].std() > 2 * shot[photograph < 40].std()


@pytest.fixture
def comparing(viewer, dock, finish, noisy):
    viewer.add_image(noisy, name="cell", scale=(0.1, 0.1), units=("um", "um"))
    finish(dock(nr.MQDP))
    viewer.layers[-1].contrast_limits = (50, 3000)
    viewer.add_image(np.eye(5), name="other", units=("um", "um"))
    viewer.layers.selection.active = viewer.layers[1]
    return dock("compare")


def state(viewer):
    looks = [
        (x.name, x.visible, x.blending, x.contrast_limits, x.name_overlay.visible)
        for x in viewer.layers
    ]
    return looks, viewer.canvas.grid.enabled, round(viewer.scene.camera.zoom, 3)


@pytest.mark.parametrize("view", ["Grid", "Flicker", "Swipe", "Profile"])
def test_a_second_click_puts_the_viewer_back(viewer, comparing, view):
    before = state(viewer)
    comparing.views[view].native.click()
    assert not viewer.layers["other"].visible
    assert viewer.canvas.grid.enabled == (view == "Grid")
    viewer.layers[0].contrast_limits = (10, 200)
    assert viewer.layers[1].contrast_limits == [10, 200]
    comparing.views[view].native.click()
    assert state(viewer) == before


def test_flicker_swipe_and_profile_show_the_right_pixels(viewer, comparing, noisy, monkeypatch):
    source, result, _ = viewer.layers
    comparing.arrange("Flicker")
    assert (source.visible, result.visible) == (True, False)
    comparing.arrangement.advance()
    assert (source.visible, result.visible) == (False, True)

    viewer.scene.camera.zoom /= 3
    comparing.arrange("Swipe")
    comparing.divider.value = 25
    assert_array_equal(comparing.arrangement.cover.data, noisy[:, :64])
    assert result.visible

    drawn = []
    monkeypatch.setattr(comparing.profile, "draw", lambda series, *a, **k: drawn.append(series))
    comparing.arrange("Profile")
    comparing.arrangement.line.data = [np.array([[10, 20], [10, 120]])]
    first, second = drawn[-1]
    assert (first.line[0], second.line[-1]) == pytest.approx((noisy[10, 20], result.data[10, 120]))
    assert first.x[-1] == pytest.approx(10)


def test_the_table_is_the_same_in_the_widget_python_and_the_command(
    viewer, comparing, finish, photograph, noisy, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    viewer.add_image(photograph, name="truth", units=("um", "um"))
    comparing.reference.value = viewer.layers["truth"]
    finish(comparing)
    comparing.table.save(tmp_path / "widget.csv")
    images = {"a.tif": noisy, "b.tif": viewer.layers[1].data}
    for name, pixels in (images | {"truth.tif": photograph}).items():
        tifffile.imwrite(name, pixels)
    options = ["--reference", "truth.tif", "--spacing", "0.1", "0.1", "-o", "command.csv"]
    assert cli.main(["compare", *images, *options]) == 0
    numbers = nr.compare(images, photograph, spacing=(0.1, 0.1)).select_dtypes("number")
    for name in ("widget.csv", "command.csv"):
        assert_allclose(pandas.read_csv(name)[numbers.columns], numbers)


def test_a_residual_is_added_and_judged(viewer, comparing, finish, noisy):
    finish(comparing, comparing.residual_button)
    assert_allclose(viewer.layers[-1].data, noisy - viewer.layers[1].data, atol=1e-4)
    assert "is only noise" in comparing.status.value


def test_try_all_lays_out_the_denoisers_for_the_view(viewer, comparing, finish, noisy):
    viewer.scene.camera.zoom *= 3
    finish(comparing, comparing.try_all_button)
    assert [row["image"] for row in comparing.table.rows] == ["cell", "MQDP", "LPG-PCA", "CSR"]
    assert viewer.canvas.grid.enabled
    layer = viewer.layers["cell (LPG-PCA, view)"]
    top, left = np.rint(layer.translate / 0.1).astype(int)
    whole = nr.run(noisy, nr.LPGPCA()).image[top:, left:]
    assert layer.data.size < noisy.size / 2
    assert_allclose(layer.data, whole[: layer.data.shape[0], : layer.data.shape[1]], atol=2)
