"""The per-pixel error of global and of local correction on real frames that are given two lights.

    python benchmarks/two_lights.py DATASET [SPLIT]

The left of each frame keeps its measured light. Over the middle fifth it fades into a light that is
warmer, or on every other frame cooler, by as much as tungsten is from daylight.
"""

import sys

import common
import numpy as np

import isp
from isp.metrics import angular_error
from isp.sources.dataset import Dataset
from isp.studies.batch.local_correction import LocalCorrector

WARMER = np.array([1.65, 1, 0.55])
REGIONS, MOST_FRAMES = (40, 80, 120), 40
READER = isp.Pipeline()


def two_lights(row, cast):
    """The frame, each viewfinder pixel's light, and which pixels count."""
    view = READER.front_end(row.read())
    share = np.clip(2.5 * np.linspace(-1, 1, view.valid.shape[1]) + 0.5, 0, 1)[:, None]
    field = share * cast + (1 - share)
    pixels = np.rint(view.linear().clip(0) * field / field.max() * view.valid[..., None] * 65535).astype(
        np.uint16
    )
    return isp.Frame.from_array(pixels, black=0, white=65535), field * row.light, view.valid


def main(folder, split="test"):
    rows = Dataset.open(folder).split(split)
    rows = rows[:: -(-len(rows) // MOST_FRAMES)]
    frames = [two_lights(row, WARMER ** (-1) ** i) for i, row in enumerate(rows)]
    print(f"{len(frames)} frames; mean degrees over the valid pixels")
    row = common.table("estimator", "global", *(f"regions of {size}" for size in REGIONS))
    for awb in ("gray-world", "max-rgb", "shades-of-gray", "gray-edge"):
        pipeline = isp.Pipeline(awb, refine=False, preview=False)
        correctors, errors = [LocalCorrector(pipeline, size) for size in REGIONS], []
        for frame, truth, valid in frames:
            found = [
                pipeline.process(frame).illuminant,
                *(each.run(frame).pixel_lights for each in correctors),
            ]
            found = [np.broadcast_to(lights, (*valid.shape, 3))[::4, ::4] for lights in found]
            errors.append([angular_error(lights, truth[::4])[valid[::4, ::4]].mean() for lights in found])
        row(awb, *(f"{error:.1f}" for error in np.mean(errors, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
