"""The default model's accuracy on the test splits: python benchmarks/accuracy.py DATA [ELLIPSES.npz]

ELLIPSES.npz is the same model trained with --no-word-memory, for the ablation.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import table

import isp
from isp.studies.evaluation import errors_of

ESTIMATORS = ["gray-world", "max-rgb", "shades-of-gray", "gray-edge", "learned"]
SETS = ["tau", "cube", "viewfinder", "charts"]


def groups(scores, group, awb="gray-world"):
    return [row for row in scores.errors if row["group"] == group and row["awb"] == awb]


def means(datasets, awb="gray-world", when="after"):
    return [f"{groups(scores, 'all', awb)[0][when]['mean']:.2f}°" for scores in datasets]


def ablation(folders, aided, unaided, ellipses):
    model = isp.Model.load()
    words = replace(model, categories=tuple(replace(c, steps={}) for c in model.categories))
    row = table(
        "light", *(f"`{name}/`" for name in SETS), *(f"`{name}/`, no `d65_white`" for name in SETS[:3])
    )
    row("gray-world", *means([*aided, *unaided[:3]], when="before"))
    for name, part in (("ellipses alone", ellipses), ("words alone", words)):
        if part:
            row(
                name,
                *means(
                    isp.evaluate(folders, model=part).datasets
                    + isp.evaluate(folders[:3], model=part, daylight=False).datasets
                ),
            )
    row("both: the default", *means([*aided, *unaided[:3]]))
    for when, name in (("before", "`learned`, unrefined"), ("after", "`learned`, refined")):
        row(name, *means([*aided, *unaided[:3]], "learned", when))


def harm(aided, unaided):
    row = table("frames", "over 3° worse", "warm-lit", "their mean before", "after", "over 5° worse")
    for suffix, datasets in (("", aided), (", no `d65_white`", unaided)):
        for name, scores in zip(SETS[:3], datasets, strict=False):
            before, after = errors_of([frame for frame in scores.measured if frame.warm], "gray-world")
            warm = (
                len(before),
                f"{before.mean():.2f}°",
                f"{after.mean():.2f}°",
                f"{np.mean(after > before + 5):.1%}",
            )
            row(f"`{name}/`{suffix}", f"{groups(scores, 'all')[0]['harmed']:.1%}", *warm)

    row = table("estimator", "least favourable change of a sensor's mean", "of its worst 25%")
    for awb in ESTIMATORS:
        sensors = [found for scores in (*aided[:2], *unaided[:2]) for found in groups(scores, "sensor", awb)]
        changes = (max(s["after"][key] - s["before"][key] for s in sensors) for key in ("mean", "worst25"))
        row(f"`{awb}`", *(f"{change:+.2f}°" for change in changes))


def main(data, ellipses=None):
    folders = [Path(data) / name for name in SETS]
    aided, unaided = (isp.evaluate(folders, ESTIMATORS, daylight=known).datasets for known in (True, False))
    ablation(folders, aided, unaided, ellipses)
    harm(aided, unaided)

    row = table("frame of `charts/`", "gray-world", "refined")
    for frame, *errors in zip(aided[3].measured, *errors_of(aided[3].measured, "gray-world"), strict=True):
        row(frame.row.file.partition("_")[0], *(f"{error:.2f}°" for error in errors))

    row = table("true positives at 5% false positives", "sky", "foliage")
    for name, scores in (("scenes", *isp.evaluate(Path(data) / "scenes").datasets), ("tau", aided[0])):
        row(
            f"`{name}/`", *(f"{found['true_positive_rate_at_5_percent']:.3f}" for found in scores.recognition)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
