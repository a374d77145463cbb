"""Point spread functions from optics and from beads."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special

import napari_restore as nr
from napari_restore import cli, io

FINE = (0.1, 0.03, 0.03)


def widths(spacing=FINE, **optics):
    return nr.fwhm(nr.Optics(**optics).psf(spacing))[0]


def test_a_low_aperture_gives_the_airy_pattern_and_its_axial_sinc():
    psf = nr.Optics(na=0.2, immersion_index=1, wavelength=500).psf((2, 0.1, 0.1)).values
    z, y, x = np.floor_divide(psf.shape, 2)
    radius = 2 * np.pi * 0.2 / 0.5 * 0.1 * np.arange(1, 40)
    assert_allclose(
        psf[z, y, x + 1 : x + 40] / psf.max(), (2 * special.j1(radius) / radius) ** 2, atol=0.01
    )
    defocus = 2 * np.arange(20) * (1 - np.sqrt(1 - 0.2**2)) / 0.5
    assert_allclose(psf[z : z + 20, y, x] / psf.max(), np.sinc(defocus) ** 2, atol=0.01)
    assert psf.sum() == pytest.approx(1, abs=1e-4)


def test_microscopes_rank_as_optics_says():
    widefield = widths()
    assert widefield["X"] == pytest.approx(0.55 * 0.52 / 1.4, rel=0.05)
    closed = widths(microscope="confocal", pinhole=0.1, excitation=520)
    assert closed["X"] / widefield["X"] == pytest.approx(0.72, abs=0.03)
    assert closed["Z"] < widths(microscope="confocal")["Z"] < widefield["Z"]
    two_photon = widths(microscope="two-photon", excitation=1040)
    assert two_photon["X"] == pytest.approx(2 * closed["X"], rel=0.04)
    sheet = widths((0.2, 0.1, 0.1), microscope="light-sheet", na=0.3, sheet_thickness=2)
    assert sheet["Z"] == pytest.approx(2, rel=0.03)


def test_a_mismatched_medium_stretches_the_psf_and_keeps_it_centred():
    psf = nr.Optics(sample_index=1.33, depth=15).psf((0.1, 0.06, 0.06))
    assert nr.fwhm(psf)[0]["Z"] > 1.4 * widths()["Z"]
    assert abs(psf.values.max(axis=(1, 2)).argmax() - len(psf.values) // 2) <= 1
    assert not np.allclose(psf.values, psf.values[::-1], atol=0.05 * psf.values.max())


def test_each_wavelength_is_a_channel():
    psf = nr.Optics(wavelength=(450, 675)).psf((0.04, 0.04))
    blue, red = nr.fwhm(psf)
    assert (psf.axes, red["Y"] / blue["Y"]) == ("CYX", pytest.approx(1.5, rel=0.03))


def test_impossible_optics_are_refused():
    with pytest.raises(nr.RestoreError, match="not below the immersion_index"):
        nr.Optics(na=1.4, immersion_index=1)
    with pytest.raises(nr.RestoreError, match="in micrometres"):
        nr.Optics().psf((300, 100, 100))


@pytest.fixture
def beads(rng):
    """Six single beads between voxels, a clump, a close pair and a hot pixel."""
    z, y, x = np.ogrid[:31, :200, :200]
    places = [(y, x, 1) for y in (30, 100) for x in (30, 100, 170)]
    light = 0
    for down, across, brightness in [*places, (170, 30, 3), (170, 120, 1), (170, 129, 1)]:
        a, b, c = rng.uniform(-0.5, 0.5, 3) * (6, 1, 1) + (15, down, across)
        light += brightness * np.exp(-((z - a) ** 2 / 9 + ((y - b) ** 2 + (x - c) ** 2) / 2.25) / 2)
    stack = rng.poisson(100 + 1500 * light).astype(np.uint16)
    stack[:, 65, 65] = 9000
    return stack


def test_single_beads_are_averaged(beads):
    psf, counts = nr.psf_from_beads(beads, axes="ZYX", spacing=(0.2, 0.1, 0.1))
    assert counts == [6]
    expected = {"Z": 2.355 * 0.6, "Y": 2.355 * 0.15, "X": 2.355 * 0.15}
    assert nr.fwhm(psf)[0] == pytest.approx(expected, rel=0.04)
    centre = np.floor_divide(psf.values.shape, 2)
    assert_allclose(ndimage.center_of_mass(psf.values), centre, atol=0.15)
    assert (
        psf.values[
            *(slice(c - r, c + r + 1) for c, r in zip(centre, (10, 5, 5), strict=True))
        ].sum()
        > 0.98
    )


def test_noise_and_saturated_beads_are_refused(beads, rng):
    with pytest.raises(nr.RestoreError, match="No bead stands out"):
        nr.psf_from_beads(rng.poisson(100, (9, 64, 64)), axes="ZYX")
    with pytest.raises(nr.RestoreError, match="saturated"):
        nr.psf_from_beads(beads.clip(0, 1023), axes="ZYX")


def test_the_command_makes_a_psf_that_deconvolve_takes(beads, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sizes = {"PhysicalSizeZ": 0.2, "PhysicalSizeY": 0.1, "PhysicalSizeX": 0.1}
    tifffile.imwrite("a.ome.tif", beads[:, :64, :60], metadata={"axes": "ZYX", **sizes})
    assert cli.main(["psf", "--beads", "a.ome.tif", "-o", "measured.tif"]) == 0
    assert "FWHM along Y: 0.35" in capsys.readouterr().out
    assert cli.main(["psf", "--like", "a.ome.tif", "--microscope", "confocal", "-o", "p.tif"]) == 0
    assert (
        cli.main(["deconvolve", "a.ome.tif", "--psf", "p.tif", "--iterations=3", "-o", "b.tif"])
        == 0
    )
    method = nr.Deconvolve(psf=nr.Optics(microscope="confocal").psf((0.2, 0.1, 0.1)), iterations=3)
    expected = nr.run(beads[:, :64, :60], method, axes="ZYX", spacing=(0.2, 0.1, 0.1))
    assert_array_equal(io.read(tmp_path / "b.tif")[0], expected.image)
    assert (
        cli.main(["deconvolve", "a.ome.tif", "--psf", "p.tif", "-o", "p.tif", "--overwrite"]) == 1
    )


def test_the_widgets_go_from_optics_to_a_deconvolved_layer(viewer, dock, finish, beads):
    stack, spacing = beads[:, :64, :60], (0.2, 0.1, 0.1)
    viewer.add_image(stack, scale=(200, 100, 100), units=["nm"] * 3)
    maker, user = dock("psf"), dock(nr.Deconvolve)
    maker.form.fields["microscope"].value = "confocal"
    finish(maker)
    assert "FWHM along X: 0.1" in maker.status.value
    user.form.fields["iterations"].value = 3
    finish(user)
    method = nr.Deconvolve(psf=nr.Optics(microscope="confocal").psf(spacing), iterations=3)
    assert_array_equal(viewer.layers[-1].data, nr.run(stack, method, axes="ZYX").image)

    maker.source.value = "beads"
    finish(maker)
    assert "beads: 1" in maker.status.value
    assert user.form.fields["psf"].control.current_choice == "PSF (beads)"


def test_the_psf_widget_asks_for_an_unknown_voxel_size(viewer, dock, finish, beads):
    viewer.add_image(beads)
    widget = dock("psf")
    finish(widget)
    assert "no voxel size" in widget.status.value
    widget.voxel.value = (0.2, 0.1, 0.1)
    finish(widget)
    assert viewer.layers[-1].units == viewer.layers[0].units
    assert viewer.layers[-1].metadata["psf_spacing"] == (0.2, 0.1, 0.1)


@pytest.mark.parametrize(("scale", "is_resampled"), [((0.6, 0.1, 0.1), True), ((2, 1, 1), False)])
def test_a_scale_without_units_is_a_length_unless_it_is_a_ratio(
    viewer, dock, finish, beads, scale, is_resampled
):
    viewer.add_image(beads[:, :40, :40], scale=scale)
    widget = dock(nr.Deconvolve)
    widget.form.show(nr.Deconvolve(psf=nr.Optics().psf((0.2, 0.1, 0.1)), iterations=1))
    finish(widget)
    assert widget.axes.value == "ZYX"
    assert ("to 0.6 × 0.1 × 0.1" in widget.status.value) == is_resampled


def test_a_psf_layer_leaves_the_channel_slider_alone(viewer, dock, finish):
    units = ("um", "pixel", "um", "um")
    viewer.add_image(
        np.zeros((30, 2, 64, 64)), scale=(0.3, 1, 0.1, 0.1), units=units, axis_labels=tuple("zcyx")
    )
    finish(dock("psf"))
    assert (viewer.dims.nsteps[1], viewer.layers[1].metadata["psf_axes"]) == (2, "ZCYX")
