"""Each stage's time beside the least that its bytes or multiplies allow: python benchmarks/floors.py"""

from common import SENSOR, interleaved, mosaics, table  # isort: split

import numpy as np

import isp
from isp.studies.profiling.timing import stage_milliseconds, time_frame

PIXELS, LANES = 320 * 240, 2112


def main():
    frames = [isp.Frame.from_array(mosaic, "SRGGB10", SENSOR) for mosaic in mosaics((1640, 1232))]
    pipeline = isp.Pipeline()
    laps = stage_milliseconds([time_frame(pipeline, frames[turn % len(frames)]) for turn in range(300)])

    # This machine's speeds: reading frames that are not in the cache, copying within it, and BLAS.
    square, small = np.ones((512, 512), np.float32), np.zeros((2, 3 * PIXELS), np.int16)
    (read,) = interleaved([lambda t: frames[t % len(frames)].pixels.max()], 100)
    (copy,) = interleaved([lambda _: np.copyto(small[0], small[1])], 100) / (2 * small[0].nbytes)
    (multiply,) = interleaved([lambda _: square @ square], 20) / 512**3 / 2  # 16-bit lanes are twice as many

    sift, colour = pipeline.model.features
    image, descriptors = 6 * PIXELS, 2 * 128 * LANES
    products = LANES * (sift.basis.size + sift.words.size) + PIXELS // 25 * colour.words.size
    stages = {
        "front end": (["front_end"], frames[0].pixels.nbytes, 0),
        "gray-world, normalise": (["gray_world", "normalise"], 3 * image, 0),
        "descriptors": (["sift", "colour"], 2 * image + descriptors, 8 * 4 * 21 * (10 + 4) * LANES // 3),
        "PCA, words": (["sift_pca", "sift_words", "colour_pca", "colour_words"], descriptors, products),
        "χ², SVM": (["chi2", "svm"], sift.support.nbytes + colour.support.nbytes, 0),
        "segment, refine": (["estimate", "chromaticity", "segment", "refine", "gains"], image, 0),
        "preview": (["balance", "exposure", "matrix", "gamma"], image + 3 * PIXELS, 12 * PIXELS),
    }
    row = table("stage", "ms", "MB", "million multiplies", "floor, ms", "over the floor")
    for name, (parts, size, multiplies) in stages.items():
        spent = sum(np.median(laps.get(part, 0)) for part in parts)
        floor = read if name == "front end" else max(size * copy, multiplies * multiply)
        work = f"{size / 1e6:.1f}", f"{multiplies / 1e6:.0f}" if multiplies else ""
        row(name, f"{spent:.2f}", *work, f"{floor:.3f}", f"{spent / floor:.0f}×")


if __name__ == "__main__":
    main()
