"""Latency against accuracy for several models: python benchmarks/budget.py DATA MODEL..."""

import sys
from pathlib import Path

from common import SENSOR, interleaved, mosaics, table

import isp


def main(data, models):
    frames = [isp.Frame.from_array(mosaic, "SRGGB10", SENSOR) for mosaic in mosaics((1640, 1232))]
    pipelines = [isp.Pipeline(model=model, preview=preview) for model in models for preview in (True, False)]
    calls = [lambda t, p=p, i=i: p.process(frames[(t + i) % len(frames)]) for i, p in enumerate(pipelines)]
    times = interleaved(calls, 200).reshape(-1, 2)
    row = table("model", "ms", "no preview", "sky, `scenes/`", "foliage, `scenes/`", "gain on `cube/`")
    for model, milliseconds in zip(models, times, strict=True):
        scenes, cube = isp.evaluate([data / "scenes", data / "cube"], model=model).datasets
        rates = (f"{found['true_positive_rate_at_5_percent']:.3f}" for found in scenes.recognition)
        row(model, *(f"{ms:.2f}" for ms in milliseconds), *rates, f"{cube.errors[0]['mean_gain']:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
