"""Print the benchmark tables as Markdown."""

import argparse
from pathlib import Path

from benchmarks import (
    auto,
    blur_maps,
    blur_types,
    deblurring,
    deconvolution,
    denoising,
    scale,
    smoothing,
    speed,
)
from benchmarks.common import Row

TABLES = {
    table.__name__: table
    for table in (
        denoising.set12,
        denoising.paper_images,
        denoising.noise_levels,
        denoising.real_noise,
        denoising.volumes,
        denoising.flat_regions,
        denoising.clean_images,
        smoothing.accuracy_and_time,
        smoothing.flat_phantoms,
        deblurring.levin,
        deblurring.log_ablation,
        deblurring.held_out,
        deblurring.kohler,
        deblurring.fluorescence_defocus,
        deblurring.sharp_inputs,
        blur_maps.cuhk,
        blur_maps.partial_blur,
        blur_maps.real_focus,
        blur_maps.map_speed,
        blur_types.qr_codes,
        blur_types.four_classes,
        blur_types.blur_measures,
        blur_types.real_blur_types,
        blur_types.classifier_speed,
        deconvolution.crops,
        deconvolution.epfl_bars,
        deconvolution.real_beads,
        auto.auto_restore,
        auto.auto_on_clean,
        speed.front_ends,
        speed.scaling,
        speed.waits,
        scale.large_planes,
        scale.large_stack,
    )
}


def markdown(rows: list[Row]) -> str:
    """Lay out rows that share their keys."""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of data sets; see docs/benchmarks.md.")
    parser.add_argument("tables", nargs="*", help=f"Default: all of {', '.join(TABLES)}.")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {', '.join(unknown)}")
    for name in options.tables or TABLES:
        print(f"\n## {name}\n\n{markdown(TABLES[name](options.data))}", flush=True)
