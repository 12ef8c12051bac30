"""Brightness, defects and Malvar's demosaic on real frames: python benchmarks/picture.py DATA

Nothing here is timed.
"""

from common import table  # isort: split

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rawpy

import isp
from isp.metrics import angular_error
from isp.sensor.srgb import to_display
from isp.sources.dataset import Dataset

PIPELINE, UNMENDED = isp.Pipeline(), isp.Pipeline(skip="defects")
MOSAICS = "canon_550d_magiclantern_colorchart.dng", "kodak_dc50.KDC", "pi_imx296_rpicam-still_checker.dng"
VISIBLE = 32  # levels of 255 in any channel


def luma(picture):
    return (picture @ [0.299, 0.587, 0.114]).mean()


def darker(frame):
    black = frame.black[0]
    codes = np.rint((frame.pixels - black) / 4 + black) * (frame.pixels > 0)  # blanked pixels stay so
    return replace(frame, pixels=codes.astype(frame.pixels.dtype))


def span(values, form=".0f"):
    return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))


def brightness(data):
    row = table("frames", "digital gain", "mean luma", "lost two stops darker", "rawpy's luma")
    sets = {
        f"`{name}/`": [r.read() for r in Dataset.open(data / name).rows] for name in ("charts", "viewfinder")
    }
    for name, frames in (sets | {name: [isp.read(data / "raw" / name)] for name in MOSAICS}).items():
        results = [PIPELINE.process(frame) for frame in frames]
        lumas = np.array([luma(result.image) for result in results])
        lost = lumas - [luma(PIPELINE.process(darker(frame)).image) for frame in frames]
        peer = f"{luma(rawpy.imread(frames[0].name).postprocess()):.0f}" if name in MOSAICS else ""
        row(name, span([r.exposure_gain for r in results], ".1f"), span(lumas), span(lost.round() + 0), peer)


def defects(data):
    row = table("frame", "clean, dB", "hot", "dead at code 0", "dead at black", "the light moves")
    frames = [r.read() for r in Dataset.open(data / "charts").rows] + [
        isp.read(data / "raw" / n) for n in MOSAICS
    ]
    for clean in frames:
        result = PIPELINE.process(clean)
        how = result.gains, 8, result.exposure_gain
        right, shares, moves = UNMENDED.develop(clean, *how), [], []
        places = np.random.default_rng(0).random(clean.pixels.shape) < 0.005
        for code in clean.white[0], 0, clean.black[0]:
            faulty = replace(clean, pixels=np.where(places, clean.pixels.dtype.type(code), clean.pixels))
            errors = cv2.absdiff(PIPELINE.develop(faulty, *how), right).max(axis=2)
            shares.append(f"{(errors[places] <= VISIBLE).mean():.1%}")
            moves.append(angular_error(PIPELINE.process(faulty).illuminant, result.illuminant))
        decibels = min(cv2.PSNR(PIPELINE.develop(clean, *how), right), 100)
        row(Path(clean.name).name.split("_")[0], f"{decibels:.1f}", *shares, f"{max(moves):.2f}°")


def demosaic(data):
    decibels = []
    for shot in Dataset.open(data / "scenes").rows:
        photograph = to_display(shot.read().pixels / 65535)
        colours = np.add.outer(*(np.arange(side) % 2 for side in photograph.shape[:2]))
        mosaic = np.take_along_axis(photograph, colours[..., None], 2)[..., 0]
        pictures = (isp.demosaic(mosaic, "RGGB", method=method) for method in ("bilinear", "malvar"))
        decibels.append([cv2.PSNR(each.clip(0, 255).astype(np.uint8), photograph) for each in pictures])
    table("photographs", "bilinear, dB", "malvar, dB")(len(decibels), *np.mean(decibels, axis=0).round(2))


if __name__ == "__main__":
    for measure in brightness, defects, demosaic:
        measure(Path(sys.argv[1]))
