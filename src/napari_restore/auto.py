"""One-click restoration: the methods that a diagnosis calls for, and the words that say so."""

from dataclasses import dataclass
from typing import ClassVar

from napari_restore import algorithms
from napari_restore.algorithms import CSR
from napari_restore.contract import Method, Task
from napari_restore.diagnosis import Diagnosis, Symptoms
from napari_restore.pipeline.advice import Adviser
from napari_restore.pipeline.execute import Input

# The noise that is worth removing, as a share of the image's range. Good photographs have a fine
# grain of their own, while a few bright spots or bones stretch the range of other images.
_LEAST_NOISE = {"fluorescence": 0.004, "correlated": 0.01, "other": 0.02}
_BLUR_NAMES = {"motion": "motion", "defocus": "defocus", "joint": "motion and defocus"}


@dataclass(frozen=True, kw_only=True)
class AutoRestore(Adviser):
    """Find out what is wrong with the image, say so, and put it right."""

    name: ClassVar[str] = "auto-restore"
    title: ClassVar[str] = "Auto restore"

    def advise(self, given: Input, task: Task) -> tuple[list[Method], list[str]]:
        diagnosis = Diagnosis.of(given, task)
        blurred = [each for each in diagnosis.images if each.blur["blur_found"]]
        # A round kernel in an image that looks sharp is the instrument's own resolution.
        if diagnosis.looks_sharp and all(each.blur["blur_shape"] == "round" for each in blurred):
            blurred = []
        is_partial = diagnosis.blurred_share is not None
        # Deblurring removes the noise too, but only where it finds a blur.
        noisy = [
            each
            for each in diagnosis.images
            if _is_noisy(each) and (is_partial or each not in blurred)
        ]
        methods: list[Method] = [diagnosis.deblur] * bool(blurred)
        methods += [CSR()] * bool(noisy)
        plan = {
            (True, True): "It will be deblurred where a blur is found, and then denoised with CSR.",
            (True, False): "It will be deblurred, which also smooths its noise.",
            (False, True): "It will be denoised with CSR.",
            (False, False): "It will be left as it is.",
        }[bool(blurred), bool(noisy)]
        if blurred and is_partial and not noisy:
            plan = "The blurred part will be deblurred, and the rest left as it is."
        found = [
            _noise(diagnosis.images),
            *_saturation(diagnosis.images),
            _blur(diagnosis, blurred),
        ]
        return methods, [*found, plan]


def _is_noisy(image: Symptoms) -> bool:
    if image.is_photon_noise and image.is_dark:
        return image.relative_sigma > _LEAST_NOISE["fluorescence"]
    return image.relative_sigma > _LEAST_NOISE["correlated" if image.is_correlated else "other"]


def _noise(images: list[Symptoms]) -> str:
    worst = max(images, key=lambda each: each.relative_sigma)
    if not worst.sigma:
        return "No noise could be measured."
    level = "noisy" if _is_noisy(worst) else "hardly noisy"
    traits = [", growing with intensity"] * worst.is_photon_noise
    traits += [", shared by neighbouring pixels"] * worst.is_correlated
    percent = f"{float(f'{100 * worst.relative_sigma:.2g}'):g}"
    size = f"{float(f'{worst.sigma:.3g}'):g}, or {percent} % of its range"
    return f"The image is {level}: σ is {'up to ' * (len(images) > 1)}{size}{''.join(traits)}."


def _saturation(images: list[Symptoms]) -> list[str]:
    percent = max(each.blur.get("saturated_percent", 0) for each in images)
    return [f"{percent:.2g} % of its pixels are saturated, and cannot be measured."] * bool(percent)


def _blur(diagnosis: Diagnosis, blurred: list[Symptoms]) -> str:
    kind, share = _BLUR_NAMES.get(diagnosis.blur_type), diagnosis.blurred_share
    where = "It" if share is None else f"About {100 * share:.0f} % of it"
    if not blurred:
        if kind is None and share is None:
            return "No blur was found."
        return f"{where} looks blurred, but no kernel explains that well enough to undo it."
    if share is None and len(blurred) < len(diagnosis.images):
        where = "Some of its planes or channels"
    cause = f" by {kind}" if kind and share is None else ""
    size = max(each.blur.get("kernel_size", 0) for each in blurred)
    extent = f", over up to {size} pixels" if size else ", as by a microscope's optics"
    return f"{where} {'are' if where.startswith('Some') else 'is'} blurred{cause}{extent}."


METHODS: tuple[type[Method], ...] = (AutoRestore, *algorithms.METHODS)
